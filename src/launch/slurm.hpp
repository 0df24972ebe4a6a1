// What srun tells the tasks of a step.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "launch/variables.hpp"
#include "wire/layout.hpp"

namespace standfast::launch {

/// False in a batch script and in salloc's shell, which have many of the same variables.
bool in_slurm_step(const Variables& variables);

/// The first `most` names of a list such as "gpu-[01-03,7],login".
Result<std::vector<std::string>> expand_nodes(std::string_view list, std::size_t most);

struct SlurmStep {
  static Result<SlurmStep> read(const Variables& variables);

  std::size_t tasks = 0;
  std::size_t nodes = 0;
  std::size_t node = 0;
  std::vector<Rank> local_tasks;
  /// On the first three nodes, or on loopback if there is only one.
  std::vector<wire::Address> endpoints;
  /// The ranks that this task has room for: one for each of its GPUs, or else for each CPU of
  /// --cpus-per-task, or else one.
  std::size_t room = 1;
};

}  // namespace standfast::launch
