// Which launcher started a process, as what. It is known from the environment alone, so it can be
// read off another process too.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "launch/variables.hpp"

namespace standfast::launch {

enum class Launcher : std::uint8_t { torchrun, pmix, hydra, slurm, announced };

struct Identity {
  Launcher launcher{};
  std::string job;    ///< The same on all of the job's hosts. Hydra tells nothing of the kind.
  std::string local;  ///< Further tells apart the jobs, attempts and hosts on one machine.
  Rank rank{};

  bool operator==(const Identity&) const = default;

  [[nodiscard]] bool beside(const Identity& other) const {
    return launcher == other.launcher && job == other.job && local == other.local;
  }
};

/// The innermost launcher, since one may run under another. Nothing, if there is none.
Result<std::optional<Identity>> identify(const Variables& variables);

/// Nothing, if that cannot be seen.
std::optional<Identity> identity_of(int pid);
std::optional<Identity> own_identity();

bool is_task_of_srun(const Identity& own, const Variables& variables);

/// The nearest ancestor of this process that does not share its identity, or 0.
int find_launcher(const Identity& own);

/// 16 hexadecimal digits that all ranks of the job arrive at.
std::string job_id(const Identity& own);

/// The name of the socket on which the host's ranks find their agent.
std::string agent_name(const Identity& own);

}  // namespace standfast::launch
