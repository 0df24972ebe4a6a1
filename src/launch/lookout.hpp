#pragma once

#include <chrono>
#include <map>
#include <set>
#include <utility>

#include "launch/identity.hpp"

namespace standfast::launch {

/// Finds the processes of this host's ranks before they have joined, by their environments. Without
/// it, a rank that ended before `init` could not be told from one that is slow.
class Lookout {
 public:
  /// A launcher starts the ranks of one host within this time of each other.
  static constexpr Duration kGrace = std::chrono::seconds(3);

  struct Survey {
    std::map<Rank, int> children;  ///< The process that the launcher has started for each.
    std::set<Rank> seen;           ///< Those, and any other with a process.
    /// The launcher has a child that shows no rank: it may be about to, or hide its environment.
    bool unexplained = false;
  };

  /// Call it while this process still descends from the launcher.
  explicit Lookout(Identity own) : own_(std::move(own)), launcher_(find_launcher(own_)) {}

  [[nodiscard]] int launcher() const { return launcher_; }

  /// Leaves out this process, and the `known` ones with their ancestors.
  [[nodiscard]] Survey survey(const std::set<int>& known) const;

 private:
  Identity own_;
  int launcher_;
};

}  // namespace standfast::launch
