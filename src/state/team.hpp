#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include "engine/machine.hpp"
#include "recovery/shards.hpp"

namespace standfast::state {

/// The ranks of a loop, by the numbers that the job began with, and what each of them holds.
struct Team {
  Rank self{};
  std::size_t size = 0;                  ///< That the job began with.
  std::vector<Rank> members{};           ///< The world now, in ascending order.
  std::vector<std::string> names{};      ///< By set.
  std::vector<recovery::Shards> sets{};  ///< With the absent ranks too.

  /// A member's rank in the world's collectives.
  [[nodiscard]] int place_of(Rank rank) const {
    return static_cast<int>(std::ranges::lower_bound(members, rank) - members.begin());
  }
  [[nodiscard]] engine::Place place() const { return {Rank{place_of(self)}, members.size()}; }
};

}  // namespace standfast::state
