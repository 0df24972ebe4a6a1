#pragma once

#include <optional>
#include <span>
#include <vector>

#include "wire/messages.hpp"

namespace standfast::recovery {

/// Chooses the step to resume from, and who gives their state, from what each rank holds. There is
/// no plan if nobody holds a good copy.
inline std::optional<wire::Repair> plan_repair(ViewId view, GroupId world,
                                               std::span<const wire::Ready> ranks) {
  std::optional<Step> newest;
  for (const wire::Ready& rank : ranks) newest = std::max(newest, rank.step);
  if (!newest) return std::nullopt;

  wire::Repair repair{view, world, *newest, {}};
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    if (ranks[rank].step == newest) repair.sources.push_back(rank_at(rank));
  }
  return repair;
}

}  // namespace standfast::recovery
