// What other launchers put in the environment. PMIx is compiled out, so nothing is asked of anyone.

#include <algorithm>

#include "base/limits.hpp"
#include "launch/placement.hpp"
#include "launch/slurm.hpp"
#include "parser.hpp"

namespace standfast::fuzz {
namespace {

bool read_nodes(std::string_view input) {
  constexpr std::size_t kMost = 20;
  const auto names = launch::expand_nodes(input, kMost);
  if (!names.ok()) return false;
  SF_CHECK(!names.value().empty() && names.value().size() <= kMost);
  std::string plain;
  for (const std::string& name : names.value()) plain += (plain.empty() ? "" : ",") + name;
  SF_CHECK(launch::expand_nodes(plain, kMost).value() == names.value());
  SF_CHECK(launch::expand_nodes(input, 1).value() == std::vector{names.value().front()});
  return true;
}

const Parser kNodes{"slurm-nodes", read_nodes, [] {
                      return Seeds{"gpu-[01-03,7],login", "r[1-2]n[008-010]", "n[0-4294967295]"};
                    }};

/// As NAME=VALUE; and so on.
bool read_variables(std::string_view input) {
  os::Environment environment;
  while (!input.empty()) {
    std::string name = cut(input, '=');
    environment[std::move(name)] = as_typed(cut(input, ';'));
  }
  const launch::Variables variables(std::move(environment));
  const auto identity = launch::identify(variables);
  if (!identity.ok() || !identity.value()) return false;
  launch::Patience patience(kForever, {});
  const auto placement = launch::locate(*identity.value(), variables, patience);
  if (!placement.ok()) return false;

  const auto& [size, local, hosts, host, endpoints] = placement.value();
  SF_CHECK(host < hosts && hosts <= size && size <= limits::kRanks);
  SF_CHECK(std::ranges::adjacent_find(local, std::greater_equal()) == local.end());
  SF_CHECK(std::ranges::count(local, identity.value()->rank) == 1 && index_of(local.back()) < size);
  return true;
}

Seeds sow_variables() {
  const std::string slurm =
      "SLURM_JOB_ID=7;SLURM_STEP_ID=0;SLURM_STEP_NUM_TASKS=6;SLURM_STEP_NUM_NODES=3;SLURM_NODEID=1;"
      "SLURM_PROCID=4;SLURM_GTIDS=4,1;SLURM_STEP_NODELIST=n[1-3];SLURM_GPUS_ON_NODE=8;";
  const std::string torchrun =
      "TORCHELASTIC_RUN_ID=a;RANK=3;LOCAL_RANK=1;WORLD_SIZE=4;LOCAL_WORLD_SIZE=2;GROUP_RANK=1;"
      "GROUP_WORLD_SIZE=2;MASTER_ADDR=a;MASTER_PORT=29500;TORCHELASTIC_ERROR_FILE=/a/0/3/e.json";
  const std::string announced =
      "STANDFAST_ANNOUNCED_JOB=j;STANDFAST_ANNOUNCED_RANK=1;STANDFAST_ANNOUNCED_PORT=9;"
      "STANDFAST_ANNOUNCED_ADDRESS=a;STANDFAST_ANNOUNCED_PROCESSES=a 10 b 11 a 12";
  return {slurm,
          slurm + "PMIX_NAMESPACE=slurm.7;PMIX_RANK=4",
          torchrun,
          announced,
          "PMIX_NAMESPACE=1;PMIX_RANK=1;OMPI_COMM_WORLD_SIZE=2;OMPI_COMM_WORLD_LOCAL_SIZE=2",
          "PMI_RANK=1;PMI_SIZE=2;MPI_LOCALNRANKS=2"};
}

const Parser kVariables{"launcher-variables", read_variables, sow_variables};

}  // namespace
}  // namespace standfast::fuzz
