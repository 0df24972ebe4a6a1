// Chooses the step to go on from, and where each piece of state comes from.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "recovery/shards.hpp"

namespace standfast::recovery {

inline constexpr std::size_t kMoves = 4096;  // In one Repair. More ends the job.

/// What one member has to offer.
struct Holding {
  Rank rank{};
  std::optional<Step> step{};  ///< At which its memory is a good copy.
  wire::Inventory kept{};
  bool newcomer = false;  ///< It needs no own state.
};

// `members` and `sources` are in ascending order.

/// At the newest step, if each shard has a good copy there, and each rank its own state.
std::optional<wire::Plan> plan_from_memory(std::span<const Shards> sets,
                                           std::span<const Holding> members);

/// The newest that all have, if it is no older than `oldest`.
std::optional<wire::Plan> plan_from_snapshot(std::span<const Holding> members, wire::Stamp oldest);

/// One for each set of each member that is no source, spread over the sources. Nothing, if they are
/// more than kMoves.
std::optional<std::vector<wire::Move>> moves_for(std::span<const Shards> sets,
                                                 std::span<const Rank> members,
                                                 std::span<const Rank> sources);

}  // namespace standfast::recovery
