#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "recovery/procedure.hpp"
#include "recovery/steward.hpp"

namespace standfast::recovery {

/// Turns evidence into decisions: it stops all ranks, agrees on the cut, and inside the protected
/// loop hands the broken view to its Procedure. A further fault at any point begins that again.
class Controller {
 public:
  Controller(std::size_t size, Policy policy)
      : job_(size, policy), steward_(job_), arbiter_(job_), procedure_(job_, arbiter_) {}

  Effects step(Instant now, const Event& event);

  /// The rank has no host yet, so its time to get ready has not begun.
  void postpone(Instant now, Rank rank) {
    if (!job_.seats[rank].asked) job_.seats.edit(rank)->due = now + job_.policy.arrival_deadline;
  }

  /// Whether the ranks are inside their protected loop, and a lost one would be replaced.
  [[nodiscard]] bool protecting() const { return job_.protecting(); }
  /// Whether no evidence has stopped the world.
  [[nodiscard]] bool running() const { return job_.running(); }
  /// Whether a deadline is running, so that it needs ticks.
  [[nodiscard]] bool waiting() const {
    return job_.groups.deciding() || (protecting() && (!running() || gathering()));
  }
  /// Why the present step is void, from the world's verdict until the repair. Otherwise null.
  [[nodiscard]] const wire::Failure* veto() const {
    const std::optional<wire::Verdict>& verdict = job_.groups.world().verdict();
    return protecting() && verdict ? &verdict->cause : nullptr;
  }
  [[nodiscard]] const membership::View& view() const { return job_.view; }
  [[nodiscard]] const Groups& groups() const { return job_.groups; }
  [[nodiscard]] bool paused() const { return job_.wishes.paused(); }
  /// The ranks that are not absent.
  [[nodiscard]] std::vector<Rank> members() const { return job_.seats.where(&Seats::Seat::member); }
  [[nodiscard]] std::set<Rank> replica_of(Rank rank) const {
    return replicas_of(job_.reserves.sets(), {rank});
  }
  /// Why the job cannot go on without the replicas of these ranks, if it cannot.
  [[nodiscard]] std::optional<std::string> against_shrinking(std::span<const Rank> ranks) const {
    return job_.against_shrinking({ranks.begin(), ranks.end()});
  }
  [[nodiscard]] bool can_shrink(std::span<const Rank> ranks) const {
    return !against_shrinking(ranks);
  }
  [[nodiscard]] bool can_dump() const { return !job_.against_dumping(); }

  SF_FIELDS(job_, steward_, arbiter_, procedure_, broken_since_, last_blamed_)

 private:
  void take(const Seated& event) { job_.view.holders[index_of(event.rank)] = event.holder; }
  void take(const Joined& event);
  void take(const Lost& event) { lose(event.rank, event.fault, event.kill); }
  void take(const Heard& heard);
  void take(const Ending& event) { job_.end_loop(event.reason); }
  void take(const Tick& /*event*/) {}
  void take(const Wished& wished);
  void take(const Vacant& event);
  void take(const Hopeless& event);
  void take(const Advised& event) { arbiter_.counsel().hear(event); }
  void take(const Choice& choice) { arbiter_.counsel().hear(choice); }
  void take(const Executed& event) { procedure_.hear(event.rank, event.done); }

  void hear(Rank rank, const wire::Leave& leave);
  void hear(Rank rank, const wire::Opened& opened);
  void hear(Rank rank, const wire::Closed& closed);
  void hear(Rank rank, const wire::Alarm& alarm);
  void hear(Rank rank, const wire::Setback& setback);
  void hear(Rank rank, const wire::Ready& ready);
  void hear(Rank rank, const wire::Done& done);
  void hear(Rank rank, const wire::Committed& committed);

  void lose(Rank rank, const membership::Fault& fault, bool kill,
            std::span<const wire::Progress> progress = {});
  void blame(const wire::Failure& failure, FaultKind kind);
  void decide();
  void exclude_late();
  /// Whether some ranks hold, and others are still to.
  [[nodiscard]] bool gathering() const;

  Situation job_;
  Steward steward_;
  Arbiter arbiter_;
  Procedure procedure_;
  std::optional<Instant> broken_since_;       ///< Until a step is committed again.
  std::optional<wire::Failure> last_blamed_;  ///< For a repair that fails after its view has begun.
};

}  // namespace standfast::recovery
