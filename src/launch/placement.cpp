#include "launch/placement.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>

#include "base/limits.hpp"
#include "base/try.hpp"
#include "launch/announced.hpp"
#include "launch/pmix.hpp"
#include "launch/ports.hpp"
#include "launch/slurm.hpp"

namespace standfast::launch {
namespace {

Result<Placement> under_torchrun(Rank rank, const Variables& variables) {
  const auto size = variables.whole("WORLD_SIZE", index_of(rank) + 1, limits::kRanks);
  SF_TRY(size);
  const auto local_rank = variables.whole("LOCAL_RANK", 0, index_of(rank));
  SF_TRY(local_rank);
  const std::size_t first = index_of(rank) - local_rank.value();
  const auto count =
      variables.whole("LOCAL_WORLD_SIZE", local_rank.value() + 1, size.value() - first);
  SF_TRY(count);
  Placement placement = Placement::block(size.value(), first, count.value());
  if (count.value() == size.value()) return placement;

  const auto hosts = variables.whole("GROUP_WORLD_SIZE", 2, size.value());
  SF_TRY(hosts);
  const auto host = variables.whole("GROUP_RANK", 0, hosts.value() - 1);
  SF_TRY(host);
  const auto port = variables.whole("MASTER_PORT", 1, UINT16_MAX);
  SF_TRY(port);
  if (!variables.has("MASTER_ADDR"))
    return Error(ErrorKind::invalid_argument, "MASTER_ADDR is not set");
  placement.hosts = hosts.value();
  placement.host = host.value();
  placement.endpoints = {{variables.text("MASTER_ADDR"), port_beside(port.value())}};
  return placement;
}

Result<Placement> as_announced(Rank rank, const Variables& variables) {
  Result<Placement> placement = announced_placement(rank, variables);
  SF_TRY(placement);
  if (placement.value().hosts == 1 || variables.has("STANDFAST_RDZV_ENDPOINT")) return placement;
  const auto port = variables.whole("STANDFAST_ANNOUNCED_PORT", 1, UINT16_MAX);
  if (!port.ok()) {
    return Error(ErrorKind::invalid_argument,
                 "the ranks are on several hosts and have met without an address: set "
                 "STANDFAST_RDZV_ENDPOINT to HOST:PORT of one of them");
  }
  placement.value().endpoints = {
      {variables.text("STANDFAST_ANNOUNCED_ADDRESS"), port_beside(port.value())}};
  return placement;
}

Result<Placement> under_slurm(const Variables& variables) {
  const Result<SlurmStep> read = SlurmStep::read(variables);
  SF_TRY(read);
  const SlurmStep& step = read.value();
  return Placement{step.tasks, step.local_tasks, step.nodes, step.node, step.endpoints};
}

/// For a launcher whose variables tell enough only if all ranks are on this host.
Result<Placement> on_one_host(const Variables& variables, const char* world, const char* local,
                              const std::string& otherwise) {
  if (!variables.has(world) || variables.text(world) != variables.text(local))
    return Error(ErrorKind::invalid_argument, otherwise);
  const auto size = variables.whole(world, 1, limits::kRanks);
  SF_TRY(size);
  return Placement::block(size.value(), 0, size.value());
}

Result<Placement> under_pmix(const Identity& own, const Variables& variables, Patience& patience) {
  const bool slurm = is_task_of_srun(own, variables);
  // It may be a shell, in which one program after another is run.
  if (variables.text(slurm ? "SLURM_STEP_NUM_TASKS" : "OMPI_COMM_WORLD_SIZE") == "1")
    return Placement::block(1, 0, 1);
  const Status loaded = load_pmix();
  if (loaded.ok()) return ask_pmix(patience);
  if (slurm) return under_slurm(variables);
  return on_one_host(variables, "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE",
                     "this job can be joined only through PMIx, but " + loaded.error().message());
}

Result<Placement> ask(const Identity& own, const Variables& variables, Patience& patience) {
  switch (own.launcher) {
    case Launcher::torchrun:
      return under_torchrun(own.rank, variables);
    case Launcher::pmix:
      return under_pmix(own, variables, patience);
    case Launcher::slurm:
      return under_slurm(variables);
    case Launcher::announced:
      return as_announced(own.rank, variables);
    case Launcher::hydra:
      break;
  }
  return on_one_host(variables, "PMI_SIZE", "MPI_LOCALNRANKS",
                     "MPICH's mpiexec can start a job on one host only; for several, use "
                     "`standfast run`, srun, torchrun or Open MPI's mpirun");
}

}  // namespace

Placement Placement::block(std::size_t size, std::size_t first, std::size_t count) {
  Placement placement{.size = size};
  for (std::size_t at = first; at < first + count; ++at) placement.local.push_back(rank_at(at));
  return placement;
}

Result<Placement> locate(const Identity& own, const Variables& variables, Patience& patience) {
  Result<Placement> placement = ask(own, variables, patience);
  SF_TRY(placement);
  const auto& [size, local, hosts, host, endpoints] = placement.value();
  if (std::ranges::binary_search(local, own.rank) && (hosts == 1) == (local.size() == size))
    return placement;
  return Error(ErrorKind::invalid_argument,
               fmt::format("the launcher contradicts itself: this is rank {} of {} on {} host(s), "
                           "and this host has {}",
                           number(own.rank), size, hosts, name_ranks(local)));
}

}  // namespace standfast::launch
