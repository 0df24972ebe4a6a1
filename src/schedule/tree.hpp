// The way of a small collective through a group in which not every rank talks to every other.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "schedule/schedule.hpp"

namespace standfast::schedule {

/// One rank's place in a tree. Runs of `radix` ranks are teams, each led by its lowest; the leaders
/// form teams in the same way, until one is left, which has no leader.
///
/// With a power of two for a radix, every team covers a subtree of the one tree of reductions.
struct Tree {
  using Team = std::vector<Rank>;  ///< In ascending order.

  std::vector<Team> led;       ///< The lowest level first.
  std::optional<Rank> leader;  ///< Of the team above those, unless that is the top one.
  Team top;                    ///< Empty if it has a leader.
};

Tree tree(Place place, std::size_t radix);

}  // namespace standfast::schedule
