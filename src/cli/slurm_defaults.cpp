#include "cli/slurm_defaults.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "base/try.hpp"
#include "launch/identity.hpp"
#include "launch/slurm.hpp"
#include "rank/environment.hpp"

namespace standfast::cli {
namespace {

void place_host(RunFlags& flags, std::size_t tasks, Rank task) {
  if (flags.hosts.empty()) flags.hosts = std::to_string(tasks);
  const std::string least = flags.hosts.substr(0, flags.hosts.find(':'));
  const Result<std::size_t> hosts = parse_whole("--nnodes", least, 1, tasks);
  // A job with more hosts than the step has tasks is not this step's to number.
  if (!hosts.ok() || !flags.node_rank.empty() || flags.options.cluster.standby) return;
  flags.hosts = fmt::format("{}:{}", least, tasks);  // The further tasks stand by.
  flags.node_rank = std::to_string(number(task));
}

}  // namespace

Status take_slurm_defaults(RunFlags& flags) {
  const launch::Variables variables(os::own_environment());
  const std::optional<launch::Identity> own = launch::own_identity();
  // What a task starts in its turn inherits the step's variables.
  if (!own || !launch::is_task_of_srun(*own, variables) || variables.has(rank::env::kAgent))
    return {};
  const Result<launch::SlurmStep> read = launch::SlurmStep::read(variables);
  SF_TRY(read);
  const launch::SlurmStep& step = read.value();
  if (flags.ranks.empty() && flags.rank_list.empty()) flags.ranks = std::to_string(step.room);
  if (step.tasks == 1 || flags.standalone) return {};

  place_host(flags, step.tasks, own->rank);
  if (!flags.endpoints.empty() || !flags.options.master_address.empty()) return {};
  flags.endpoints = launch::list_of(step.endpoints);
  if (flags.options.run_id.empty()) flags.options.run_id = launch::job_id(*own);
  return {};
}

}  // namespace standfast::cli
