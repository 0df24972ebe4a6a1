// start_job.cpp for an MPI.

#include <mpi.h>

#include "trial.hpp"

int main(int count, char** command) {
  trial::require(count == 2, "usage: start_mpi LOG");
  MPI_Init(nullptr, nullptr);
  MPI_Barrier(MPI_COMM_WORLD);
  const double passed = trial::now();
  int ranks = 1;
  MPI_Allreduce(MPI_IN_PLACE, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  const trial::Log log(command[1]);
  log.note("passed", passed);
  log.note("right", ranks);
  MPI_Finalize();
}
