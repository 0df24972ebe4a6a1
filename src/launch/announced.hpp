// Ranks that no known launcher has started, such as those of `torch.multiprocessing.spawn`. They
// have told each other where they are, and each has put that in its environment for `init`.
#pragma once

#include <map>

#include "launch/placement.hpp"

namespace standfast::launch {

/// A word that is the same on all ranks, and this process's rank.
inline constexpr const char* kAnnouncedJob = "STANDFAST_ANNOUNCED_JOB";
inline constexpr const char* kAnnouncedRank = "STANDFAST_ANNOUNCED_RANK";

/// Its `endpoints` are left empty.
Result<Placement> announced_placement(Rank rank, const Variables& variables);

/// Of the ranks on the host of `rank`.
Result<std::map<Rank, int>> announced_pids(Rank rank, const Variables& variables);

/// Tells that host from the others, which may share its network.
std::string announced_host(Rank rank, const Variables& variables);

}  // namespace standfast::launch
