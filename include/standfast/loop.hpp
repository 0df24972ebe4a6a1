// The protected loop: each step is a transaction, and a lost rank is replaced and repaired.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "standfast/error.hpp"
#include "standfast/export.hpp"
#include "standfast/recovery.hpp"

namespace standfast {

namespace rank {
class CountedState;
class Runtime;
}  // namespace rank
namespace state {
class Stepper;
}
class State;

/// A transaction between two steps, for such work as evaluating or saving. It is due each time the
/// count of steps, or the position, passes a multiple of one of these, and after the last step.
struct Interlude {
  std::uint64_t every_steps = 0;
  std::uint64_t every_positions = 0;
};

/// The steps from `start` up to `total`, which is not included.
struct Steps {
  std::uint64_t total = 0;
  std::uint64_t start = 0;  ///< A replacement ignores it, and so does a job that resumes.
  /// The loop ends at this position, and needs no `total`: a job that has shrunk takes more steps.
  std::optional<std::uint64_t> positions{};
  std::vector<Interlude> interludes{};  ///< At most 64. Those that are due run in this order.
};

/// A step computes and communicates, commits, then updates. A fault before the commit vetoes the
/// step on all ranks, and it runs again. A job has one loop, and one thread runs it.
class STANDFAST_API Loop {
 public:
  Loop(Loop&& other) noexcept;
  Loop& operator=(Loop&&) = delete;
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  /// Calls `leave`, unless an exception is on its way out: that is a fault of this rank.
  ~Loop();

  /// Calls `body` for each step and interlude, and again for a vetoed one. It returns the status of
  /// a collective that failed: a fault is repaired, and any other error ends the loop.
  Status run(Steps steps, const std::function<Status(Loop&)>& body);

  /// The intervals that apply, with defaults and the command's flags filled in, and no phases.
  /// `checkpoint_every` is empty if the job has no checkpoints.
  [[nodiscard]] Protection protection() const;

  /// The present step, or in an interlude the one that it follows.
  [[nodiscard]] std::uint64_t index() const;

  /// Which of the interludes is running in place of a step, if one is. What holds for a step holds
  /// for it: it commits or is vetoed on all ranks, and may stop the loop.
  [[nodiscard]] std::optional<std::size_t> interlude() const;

  /// The world's sizes in all earlier steps, added up. If rank r of the world takes batch
  /// `position() + r`, each batch is taken once, however the job shrinks and grows.
  [[nodiscard]] std::uint64_t position() const;

  /// The vote. True on every survivor or on none: change replicated state only if it is true. A
  /// second call in one step gives the first one's answer.
  [[nodiscard]] bool commit();

  /// Whether a fault has broken the step, so that all operations fail until the next one.
  [[nodiscard]] bool disturbed() const;

  /// Ends the loop on all ranks after the next step that commits. A call from a step that a fault
  /// has already doomed is undone with that step.
  void stop();

  /// Reports a fault of this rank, from any thread. The step is vetoed, unless it has committed: a
  /// rank that then reports a link fault finishes its update, and for the other kinds it need not.
  /// `back_to` names the latest step whose checkpoint will do, after a numerical fault.
  Status report(FaultKind kind, std::string_view text = {},
                std::optional<std::uint64_t> back_to = {});

  /// For a rank whose state is good, but whose code between two steps cannot go on because one of
  /// its collectives has failed. If the job has checkpoints, it dumps one, and all ranks start
  /// again from it: this call then does not return. Otherwise it returns what ends the loop.
  Status restart();

  // `run` is made of the calls below, for callers who write the loop themselves. Such a loop goes
  // on to `next` after a fault, and ends after a `mismatch` or an `invalid_argument`.

  /// Collective. It resumes from a checkpoint if there is one. On a replacement it waits for the
  /// repair, and restores all state.
  Status begin(Steps steps);

  /// Ends the present step, voting if it has not; repairs and rolls back if there was a fault; and
  /// starts the next. False once all ranks have agreed that the loop is over.
  Result<bool> next();

  /// What has ended the loop, if an error has: a vote that failed for a reason other than a fault
  /// shows here at once. Before `begin`, why the state cannot be protected, if it cannot.
  Status status() const;

  /// Collective: leaves the loop early, as by `break`. A Mismatch unless all ranks do so.
  Status leave();

  /// Gives the loop up without a word to the others, on a rank that is about to exit with an error.
  /// It is then replaced like a dead one. Pass false if the code that failed would not run again,
  /// so that a repair would only hide the failure: the loop then ends on all ranks.
  void abandon(bool replaceable = true);

 private:
  friend class Job;
  Loop(std::shared_ptr<rank::Runtime> runtime, State& state, Protection protection);

  std::shared_ptr<rank::Runtime> runtime_;
  State* state_;
  std::unique_ptr<rank::CountedState> counted_;
  std::unique_ptr<state::Stepper> stepper_;
};

}  // namespace standfast
