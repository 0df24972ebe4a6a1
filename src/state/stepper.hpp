#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <thread>

#include "state/mender.hpp"

namespace standfast::state {

/// A rank's side of the protected loop; Loop's comments are its contract. It belongs to the thread
/// that runs the loop, but for `stop` and `report`.
class Stepper {
 public:
  struct Seat {
    Rank rank{};
    std::size_t size = 1;  ///< That the job began with.
    bool replacement = false;
    wire::Routine routine{};
    std::size_t neighbours = 1;  ///< The ranks on its host.
  };

  Stepper(Context& context, Vault& vault, State& state, Protection protection, Seat seat);

  Status run(Steps steps, const std::function<Status()>& body);
  Status begin(Steps steps);
  Result<bool> next();
  bool commit();
  Status leave();
  void abandon(bool replaceable);
  void stop();
  Status report(FaultKind kind, std::string_view text = {},
                std::optional<std::uint64_t> back_to = {});
  Status restart();

  [[nodiscard]] Step step() const { return Step{number(course_.step) - (interlude_ ? 1 : 0)}; }
  [[nodiscard]] std::uint64_t position() const {
    return course_.position - (interlude_ ? course_.interludes.stride : 0);
  }
  [[nodiscard]] std::optional<std::size_t> interlude() const { return interlude_; }
  [[nodiscard]] Protection protection() const;
  [[nodiscard]] const Status& status() const { return status_; }

 private:
  enum class Phase : std::uint8_t { before, opening, boundary, undecided, committed, vetoed, over };

  Status declare();
  Status open();
  Status advance();
  bool commit_interlude();
  bool passes(Ballot& ballot, const Status& kept);
  bool decide(const Status& voted);
  Status end_step();
  Status close();
  void reach(wire::Point point);
  [[nodiscard]] bool on_loop_thread() const { return thread_ == std::this_thread::get_id(); }
  Status end(Status status);

  Seat seat_;
  Course course_;
  Declaration declared_;
  Upkeep upkeep_;
  Mender mender_;

  std::atomic<std::thread::id> thread_;  ///< The one that runs the loop.
  std::atomic<Phase> phase_ = Phase::before;
  std::optional<std::size_t> interlude_;  ///< That runs in place of a step.
  bool stopped_by_interlude_ = false;
  bool asked_to_hold_ = false;
  Status status_;
};

}  // namespace standfast::state
