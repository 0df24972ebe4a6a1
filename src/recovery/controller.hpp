#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "recovery/budget.hpp"
#include "recovery/events.hpp"
#include "recovery/groups.hpp"

namespace standfast::recovery {

struct Policy {
  Duration decision_deadline{};  ///< To answer Stop, which needs none of the user's threads.
  Duration arrival_deadline{};   ///< To reach the step boundary, or the loop, for a repair.
  std::optional<int> max_restarts;
  bool replaces = true;
  SF_FIELDS(decision_deadline, arrival_deadline, max_restarts, replaces)
};

/// Turns evidence into decisions: stop all ranks, agree on the cut, replace the lost, wait for all
/// at a step boundary, install the next view. A further fault at any point joins the sequence.
class Controller {
 public:
  Controller(std::size_t size, Policy policy);
  Controller(const Controller&) = delete;
  Controller& operator=(const Controller&) = delete;
  Controller(Controller&&) = delete;
  Controller& operator=(Controller&&) = delete;
  ~Controller() = default;

  Effects step(Instant now, const Event& event);

  /// The rank has no host yet, so its time to get ready has not begun.
  void postpone(Instant now, Rank rank) {
    seats_[index_of(rank)].due = now + policy_.arrival_deadline;
  }

  /// Whether the ranks are inside their protected loop, and a lost one would be replaced.
  [[nodiscard]] bool protecting() const { return loop_ == LoopState::open; }
  /// Whether no evidence has stopped the world.
  [[nodiscard]] bool running() const { return groups_.world().agreement() == nullptr; }
  /// Whether a deadline is running, so that it needs ticks.
  [[nodiscard]] bool waiting() const { return groups_.deciding() || (protecting() && !running()); }
  /// Why the present step is void, from the world's verdict until the repair. Otherwise null.
  [[nodiscard]] const wire::Failure* veto() const {
    const std::optional<wire::Verdict>& verdict = groups_.world().verdict();
    return protecting() && verdict ? &verdict->cause : nullptr;
  }
  [[nodiscard]] const membership::View& view() const { return view_; }

  SF_FIELDS(policy_, budget_, view_, seats_, loop_, blamed_, over_because_, broken_since_,
            resumed_at_, groups_)

 private:
  enum class LoopState : std::uint8_t { before, open, over };

  struct Seat {
    bool fresh = false;  ///< A replacement that has been in no view yet.
    std::optional<membership::Fault> fault;
    std::optional<wire::Ready> ready;
    Instant due;  ///< When it must be ready, while a repair gathers.
    SF_FIELDS(fresh, fault, ready, due)
  };

  void hear(const Heard& heard);
  void lose(Rank rank, const membership::Fault& fault, bool kill,
            std::span<const wire::Progress> progress = {});
  void note_commit(const wire::Committed& committed);
  void decide();
  void repair(const wire::Verdict& verdict);
  bool replace(Rank rank, const membership::Fault& fault);
  void install();
  void end_loop(const std::string& reason);
  [[nodiscard]] wire::Refusal refusal() const;

  Policy policy_;
  Budget budget_;
  membership::View view_;
  std::vector<Seat> seats_;
  LoopState loop_ = LoopState::before;
  std::optional<wire::Failure> blamed_;  ///< If there is to be no repair of this view.
  std::string over_because_;
  std::optional<Instant> broken_since_;  ///< Until a step is committed again.
  Step resumed_at_{};

  Instant now_;
  Effects effects_;
  Groups groups_;
};

}  // namespace standfast::recovery
