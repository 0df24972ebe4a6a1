#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "standfast/loop.hpp"
#include "standfast/state.hpp"
#include "state/context.hpp"
#include "state/team.hpp"
#include "state/vault.hpp"

namespace standfast::state {

/// What a vote carries. All get the greatest of each.
struct Ballot {
  std::uint64_t stop = 0;
  std::uint64_t hold = 0;
  std::uint64_t checkpoint = 0;  ///< One is overdue.
  std::uint64_t windows = 0;     ///< Some are open. `vote` fills it in.
};

/// What the vote carries that tells a mended rank where the loop stands.
struct Bearings {
  std::uint64_t stopping = 0;
  std::uint64_t position = 0;
  Interludes interludes{};
};

/// Where a rank stands in the loop, which the parts of a Stepper share. It belongs to the thread
/// that runs the loop, but for the atomics.
struct Course {
  /// An error of this rank's `own` becomes that of all.
  Status vote(wire::Kind kind, Ballot& ballot, const Status& own = {}, std::string_view label = {});
  /// Collective, if the job is `fenced`. All writes to windows have then landed, so between two
  /// fences each rank's windows and counters stand still, and can be copied.
  Status fence();
  /// Collective. A rank that has lost its bearings has set them to 0, and gets the others'.
  Status take_bearings();
  /// Whether an error is the verdict of a view that the controller can repair.
  [[nodiscard]] bool is_fault(const Status& status) const;
  [[nodiscard]] Own capture() const {
    return {state.save_own(), position, stop_requested, stopping, interludes};
  }
  /// Whether no step follows.
  [[nodiscard]] bool finished() const {
    return stopping ||
           (steps.positions ? position >= *steps.positions : number(step) >= steps.total);
  }
  /// The first that this boundary has still to come.
  [[nodiscard]] std::optional<std::size_t> due_interlude() const;

  Context& context;
  Vault& vault;
  State& state;
  Team team;
  bool good = true;  ///< Whether the state in memory is that of `step`, unless it is `hit`.

  Steps steps{};
  ViewId view{1};
  Step step{};
  std::uint64_t position = 0;
  Interludes interludes{};
  bool stopping = false;  ///< Agreed by all, at a commit.
  bool holding = false;   ///< Likewise: they wait for the controller at the next boundary.
  bool fenced = false;    ///< Likewise, at any vote: some rank has a window.
  std::atomic<bool> stop_requested = false;
  std::atomic<bool> doubted = false;  ///< A memory fault has been reported, and not looked into.
  std::atomic<bool> hit = false;      ///< The state is damaged, until it has been mended.
};

/// Releases what the State has lent to `use`, whatever the outcome.
template <typename Use>
auto borrowing(State& state, const Use& use) {
  auto outcome = use();
  state.release();
  return outcome;
}

}  // namespace standfast::state
