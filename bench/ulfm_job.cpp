// The peer of repair_job.cpp's `shrink` and `replace`, for an MPI with ULFM.
//
//     ulfm_job shrink|replace BYTES LOG

#include <mpi.h>
#if __has_include(<mpi-ext.h>)
#include <mpi-ext.h>
#endif

#include <algorithm>
#include <memory>

#include "trial.hpp"

namespace {

using Words = std::span<std::uint64_t>;

void must(int status) { trial::require(status == MPI_SUCCESS, "a call of the repair failed"); }

int rank_in(MPI_Comm group) {
  int rank = 0;
  must(MPI_Comm_rank(group, &rank));
  return rank;
}

/// Gives the replacement the victim's rank, and the state of rank 0.
MPI_Comm take_in(MPI_Comm both_sides, int rank, Words words) {
  MPI_Comm merged = MPI_COMM_NULL;
  MPI_Comm world = MPI_COMM_NULL;
  must(MPI_Intercomm_merge(both_sides, rank == trial::kVictim ? 1 : 0, &merged));
  must(MPI_Comm_split(merged, 0, rank, &world));
  const auto count = static_cast<int>(words.size());
  if (rank == 0) must(MPI_Send(words.data(), count, MPI_UINT64_T, trial::kVictim, 0, world));
  if (rank == trial::kVictim)
    must(MPI_Recv(words.data(), count, MPI_UINT64_T, 0, 0, world, MPI_STATUS_IGNORE));
  return world;
}

MPI_Comm repair(MPI_Comm broken, char** command, Words words) {
  MPI_Comm survivors = MPI_COMM_NULL;
  must(MPIX_Comm_revoke(broken));
  must(MPIX_Comm_shrink(broken, &survivors));
  if (std::string(command[1]) == "shrink") return survivors;
  MPI_Comm both_sides = MPI_COMM_NULL;
  must(MPI_Comm_spawn(command[0], command + 1, 1, MPI_INFO_NULL, 0, survivors, &both_sides,
                      MPI_ERRCODES_IGNORE));
  return take_in(both_sides, rank_in(broken), words);
}

}  // namespace

int main(int count, char** command) {
  trial::require(count == 4, "usage: ulfm_job shrink|replace BYTES LOG");
  const std::size_t size = std::max<std::size_t>(std::stoull(command[2]) / 8, 1);
  const auto memory = std::make_unique_for_overwrite<std::uint64_t[]>(size);
  const Words words(memory.get(), size);
  const trial::Log log(command[3]);

  must(MPI_Init(nullptr, nullptr));
  MPI_Comm parent = MPI_COMM_NULL;
  must(MPI_Comm_get_parent(&parent));
  bool repaired = parent != MPI_COMM_NULL;
  MPI_Comm world = repaired ? take_in(parent, trial::kVictim, words) : MPI_COMM_WORLD;
  if (!repaired) trial::fill(words);
  must(MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN));

  while (words[0] < trial::kSteps) {
    const std::uint64_t step = words[0];
    if (step == trial::kFatalStep && !repaired && rank_in(world) == trial::kVictim) log.die();
    std::uint64_t sum = 0;
    if (MPI_Allreduce(&step, &sum, 1, MPI_UINT64_T, MPI_SUM, world) != MPI_SUCCESS) {
      world = repair(world, command, words);
      repaired = true;
      continue;
    }
    if (step == trial::kFatalStep) log.note("good", trial::now());
    int ranks = 0;
    must(MPI_Comm_size(world, &ranks));
    trial::require(sum == step * static_cast<std::uint64_t>(ranks), "an allreduce is wrong");
    ++words[0];
  }
  trial::check(words, trial::kSteps);
  log.note("right", 1);
  must(MPI_Barrier(world));
  must(MPI_Finalize());
}
