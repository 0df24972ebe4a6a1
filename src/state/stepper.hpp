#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <thread>

#include "standfast/loop.hpp"
#include "standfast/state.hpp"
#include "state/context.hpp"
#include "state/vault.hpp"

namespace standfast::state {

/// A rank's side of the protected loop; Loop's comments are its contract. It belongs to the thread
/// that runs the loop, but for `stop`.
class Stepper {
 public:
  Stepper(Context& context, Vault& vault, State& state, engine::Place place, bool replacement)
      : context_(context), vault_(vault), state_(state), place_(place), good_(!replacement) {}

  Status run(Steps steps, const std::function<Status()>& body);
  Status begin(Steps steps);
  Result<bool> next();
  bool commit();
  Status leave();
  void abandon(bool replaceable);
  void stop();

  [[nodiscard]] Step step() const { return step_; }
  [[nodiscard]] const Status& status() const { return status_; }

 private:
  enum class Phase : std::uint8_t { before, boundary, undecided, committed, vetoed, over };

  Status open(Steps steps);
  Status advance();
  Status end_step();
  Status recover();
  Status resume(const wire::Repair& repair);
  Status vote(wire::Kind kind, const Status& own = {}, std::string_view label = {});
  Snapshot capture() { return {state_.save_own(), stop_requested_}; }
  [[nodiscard]] bool is_fault(const Status& status) const;
  Status end(Status status);

  Context& context_;
  Vault& vault_;
  State& state_;
  engine::Place place_;

  std::atomic<std::thread::id> thread_;  ///< The one that runs the loop.
  Phase phase_ = Phase::before;
  Step step_{};
  Step total_{};
  bool good_;  ///< Whether this rank holds the replicated state.
  std::atomic<bool> stop_requested_ = false;
  bool stopping_ = false;  ///< Agreed by all, at a commit.
  Snapshot at_vote_;
  bool warned_ = false;
  ViewId view_{};
  int commits_to_report_ = 0;
  Status status_;
};

}  // namespace standfast::state
