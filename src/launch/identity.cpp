#include "launch/identity.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <initializer_list>
#include <span>
#include <utility>

#include "base/limits.hpp"
#include "base/try.hpp"
#include "kernels/checksum.hpp"
#include "launch/announced.hpp"
#include "launch/slurm.hpp"
#include "os/procfs.hpp"

namespace standfast::launch {
namespace {

std::string joined(const Variables& variables, std::initializer_list<const char*> names) {
  std::string text;
  for (const char* name : names) text.append(variables.text(name)).push_back('\n');
  return text;
}

std::string digest(const std::string& text) {
  return fmt::format("{:016x}", kernels::checksum(std::as_bytes(std::span(text))));
}

Identity of_torchrun(const Variables& variables) {
  // Not MASTER_ADDR, which each host may spell in its own way.
  Identity identity{Launcher::torchrun, joined(variables, {"TORCHELASTIC_RUN_ID", "MASTER_PORT"}),
                    // Each torchrun counts its own restarts, so hosts may disagree on them.
                    joined(variables, {"GROUP_RANK", "TORCHELASTIC_RESTART_COUNT"})};
  // It is FOLDER/ATTEMPT/RANK/error.json, in a folder that each torchrun names at random.
  const std::filesystem::path error_file = variables.text("TORCHELASTIC_ERROR_FILE");
  const std::string folder = error_file.parent_path().parent_path().parent_path();
  (variables.text("GROUP_WORLD_SIZE") == "1" ? identity.job : identity.local) += folder;
  return identity;
}

std::string slurm_step(const Variables& variables) {
  return joined(variables,
                {"SLURM_CLUSTER_NAME", "SLURM_JOB_ID", "SLURM_RESTART_COUNT", "SLURM_STEP_ID"});
}

bool has_slurms_pmix(const Variables& variables) {
  return variables.text("PMIX_NAMESPACE").starts_with("slurm.") && in_slurm_step(variables);
}

Identity of_pmix(const Variables& variables) {
  if (has_slurms_pmix(variables))
    return {Launcher::pmix, slurm_step(variables), variables.text("SLURM_NODEID")};
  // Open MPI 4 has only 16 bits for a namespace, but draws a long key for each job.
  return {Launcher::pmix,
          joined(variables, {"PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"}),
          joined(variables, {"PMIX_SERVER_URI2", "PMIX_SERVER_URI3", "PMIX_SERVER_URI4"})};
}

std::optional<Identity> identity_in(os::Environment environment) {
  const auto identity = identify(Variables(std::move(environment)));
  return identity.ok() ? identity.value() : std::nullopt;
}

}  // namespace

Result<std::optional<Identity>> identify(const Variables& variables) {
  Identity identity;
  const char* rank_variable = nullptr;
  if (variables.has(kAnnouncedJob)) {
    identity = {Launcher::announced, variables.text(kAnnouncedJob), ""};
    rank_variable = kAnnouncedRank;
  } else if (variables.has("TORCHELASTIC_RUN_ID")) {
    identity = of_torchrun(variables);
    rank_variable = "RANK";
  } else if (variables.has("MPI_LOCALNRANKS") && variables.has("PMI_RANK")) {
    identity = {Launcher::hydra, "", ""};
    rank_variable = "PMI_RANK";
  } else if (variables.has("PMIX_NAMESPACE") && variables.has("PMIX_RANK")) {
    identity = of_pmix(variables);
    rank_variable = "PMIX_RANK";
  } else if (in_slurm_step(variables)) {
    identity = {Launcher::slurm, slurm_step(variables), variables.text("SLURM_NODEID")};
    rank_variable = "SLURM_PROCID";
  } else {
    return std::optional<Identity>();
  }
  const Result<std::size_t> rank = variables.whole(rank_variable, 0, limits::kRanks - 1);
  SF_TRY(rank);
  identity.rank = rank_at(rank.value());
  if (identity.launcher == Launcher::announced)
    identity.local = announced_host(identity.rank, variables);
  return std::optional(std::move(identity));
}

std::optional<Identity> identity_of(int pid) { return identity_in(os::environment_of(pid)); }

std::optional<Identity> own_identity() { return identity_in(os::own_environment()); }

bool is_task_of_srun(const Identity& own, const Variables& variables) {
  return own.launcher == Launcher::slurm ||
         (own.launcher == Launcher::pmix && has_slurms_pmix(variables));
}

int find_launcher(const Identity& own) {
  int pid = ::getppid();
  while (identity_of(pid) == own) pid = os::facts_of(pid).value_or(os::ProcessFacts{}).parent;
  return pid;
}

std::string job_id(const Identity& own) {
  if (own.launcher != Launcher::hydra) return digest(own.job);
  // Its jobs are on one host, where one process starts them.
  const int launcher = find_launcher(own);
  return digest(fmt::format("{} {}", launcher,
                            os::facts_of(launcher).value_or(os::ProcessFacts{}).start_time));
}

std::string agent_name(const Identity& own) {
  return fmt::format("standfast-{}-{}-{}", ::geteuid(), job_id(own), digest(own.local));
}

}  // namespace standfast::launch
