#pragma once

#include <cstddef>
#include <vector>

#include "launch/identity.hpp"
#include "launch/patience.hpp"
#include "wire/layout.hpp"

namespace standfast::launch {

/// Where another launcher has put this process.
struct Placement {
  std::size_t size = 1;
  std::vector<Rank> local;  ///< This host's ranks, in order.
  std::size_t hosts = 1;
  std::size_t host = 0;
  std::vector<wire::Address> endpoints;  ///< Where the agents meet, if there are several.

  /// `count` ranks from `first` on, on the only host until more is known.
  static Placement block(std::size_t size, std::size_t first, std::size_t count);
};

/// Under PMIx, a job of several hosts waits here for all its ranks. Otherwise nothing waits.
Result<Placement> locate(const Identity& own, const Variables& variables, Patience& patience);

}  // namespace standfast::launch
