// Joins a job under `standfast run`, and notes when it leaves the first barrier. For startup.py.
//
//     start_job LOG

#include <standfast/job.hpp>

#include "trial.hpp"

int main(int count, char** command) {
  trial::require(count == 2, "usage: start_job LOG");
  standfast::Job job = standfast::init().value();
  job.world().barrier().value();
  const double passed = trial::now();
  int ranks = 1;
  job.world().allreduce(std::span(&ranks, 1), standfast::Op::sum).value();
  const trial::Log log(command[1]);
  log.note("passed", passed);
  log.note("right", ranks);
}
