#include "state/stepper.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/try.hpp"
#include "state/transfer.hpp"

namespace standfast::state {
namespace {

using wire::Kind;

/// Whether every rank got this error, and the group is still whole.
bool is_disagreement(const Error& error) {
  return !error.ranks().empty() &&
         (error.kind() == ErrorKind::mismatch || error.kind() == ErrorKind::invalid_argument);
}

}  // namespace

Status Stepper::run(Steps steps, const std::function<Status()>& body) {
  SF_TRY(begin(steps));
  for (;;) {
    const Result<bool> more = next();
    SF_TRY(more);
    if (!more.value()) return {};
    Status outcome = body();
    if (!outcome.ok() && (is_disagreement(outcome.error()) || !context_.broken())) {
      static_cast<void>(leave());  // Whatever that finds follows from the body's error.
      return outcome;
    }
  }
}

Status Stepper::begin(Steps steps) {
  if (phase_ != Phase::before)
    return Error(ErrorKind::invalid_argument, "the loop has begun already");
  thread_ = std::this_thread::get_id();
  total_ = Step{steps.total};
  phase_ = Phase::boundary;
  const Status opened = open(steps);
  return opened.ok() ? opened : end(opened);
}

Status Stepper::open(Steps steps) {
  if (!good_) {
    SF_TRY(context_.end_setup());
    return recover();
  }
  // The first vote completes the set-up's collectives. After the second, every rank is known to
  // have left all that its replacement needs.
  step_ = Step{steps.start};
  SF_TRY(vote(Kind::open, {}, fmt::format("steps {} to {}", steps.start, steps.total)));
  const Status recorded = context_.end_setup();
  SF_TRY(vote(Kind::open, recorded.ok() ? vault_.save(step_, capture()) : recorded));
  context_.tell_controller(wire::Opened{});
  return {};
}

Result<bool> Stepper::next() {
  if (phase_ == Phase::before) return Error(ErrorKind::invalid_argument, "the loop has not begun");
  if (phase_ != Phase::over) {
    if (const Status advanced = advance(); !advanced.ok()) static_cast<void>(end(advanced));
  }
  SF_TRY(status_);
  return phase_ != Phase::over;
}

Status Stepper::advance() {
  SF_TRY(end_step());
  for (;;) {
    if (context_.broken()) SF_TRY(recover());
    if (step_ < total_ && !stopping_) break;
    Status closed = vote(Kind::close);
    if (closed.ok()) {
      context_.tell_controller(wire::Closed{});
      return end({});
    }
    if (!is_fault(closed)) return closed;
  }
  phase_ = Phase::undecided;
  context_.reach(wire::Point::idle, step_);
  return {};
}

bool Stepper::commit() {
  if (phase_ != Phase::undecided) return phase_ == Phase::committed;
  // This rank may die after the commit and before the boundary, so the boundary is saved now.
  at_vote_ = capture();
  const Status voted = vote(Kind::commit, vault_.save(successor(step_), at_vote_));
  if (!voted.ok()) {
    phase_ = Phase::vetoed;
    if (!is_fault(voted)) static_cast<void>(end(voted));
    return false;
  }
  phase_ = Phase::committed;
  if (commits_to_report_ > 0) {
    --commits_to_report_;
    context_.tell_controller(wire::Committed{view_, step_});
  }
  context_.reach(wire::Point::update, step_);
  return true;
}

Status Stepper::end_step() {
  const bool committed = commit();
  SF_TRY(status_);
  phase_ = Phase::boundary;
  if (!committed) return {};

  step_ = successor(step_);
  const Snapshot at_boundary = capture();
  if (at_boundary == at_vote_) return {};
  if (at_boundary.bytes != at_vote_.bytes && !std::exchange(warned_, true)) {
    context_.warn(fmt::format(
        "per-rank state changed after the commit of step {}; a fault between a commit and the next "
        "step would not replay exactly",
        number(step_) - 1));
  }
  return vault_.amend(step_, at_boundary);
}

Status Stepper::recover() {
  for (;;) {
    context_.tell_controller(wire::Ready{good_ ? std::optional(step_) : std::nullopt});
    const Result<wire::Repair> repair = context_.await_repair();
    SF_TRY(repair);
    Status resumed = resume(repair.value());
    if (!is_fault(resumed)) return resumed;
  }
}

Status Stepper::resume(const wire::Repair& repair) {
  view_ = repair.view;
  step_ = repair.step;
  good_ = std::ranges::count(repair.sources, place_.rank) > 0;
  SF_TRY(transfer(context_, place_, repair, state_, stopping_));
  good_ = true;

  const std::optional<Snapshot> snapshot = vault_.load(step_);
  if (!snapshot) {
    return Error(ErrorKind::system,
                 fmt::format("no per-rank state is kept for step {}", number(step_)));
  }
  SF_TRY(state_.load_own(snapshot->bytes));
  if (snapshot->stop_requested) stop();
  commits_to_report_ = 2;
  return vote(Kind::resume);
}

Status Stepper::leave() {
  if (phase_ == Phase::before || phase_ == Phase::over) return {};
  Status closed = vote(Kind::close);
  context_.tell_controller(wire::Closed{});
  return end(std::move(closed));
}

void Stepper::stop() {
  // A step that is doomed may be acting on a failed collective's output. It runs again, and can ask
  // again then.
  const bool doomed = thread_ == std::this_thread::get_id() && context_.broken() &&
                      (phase_ == Phase::undecided || phase_ == Phase::vetoed);
  if (!doomed) stop_requested_ = true;
}

void Stepper::abandon(bool replaceable) {
  if (!replaceable) context_.tell_controller(wire::Closed{});
  phase_ = Phase::over;
}

Status Stepper::vote(Kind kind, const Status& own, std::string_view label) {
  context_.flush();
  bool stop = stop_requested_;
  const std::span ballot(&stop, 1);
  const std::string_view refusal = own.ok() ? std::string_view() : own.error().message();
  engine::Operation operation(
      kind,
      {.input = ballot, .output = ballot, .op = Op::max, .options = {label}, .refusal = refusal},
      place_);
  SF_TRY(context_.run(operation));
  if (kind == Kind::commit) stopping_ = stop;
  return {};
}

/// Whether an error is the verdict of a view that the controller can repair.
bool Stepper::is_fault(const Status& status) const {
  if (status.ok() || !context_.broken()) return false;
  const Error& error = status.error();
  if (error.kind() == ErrorKind::aborted) {
    return !error.ranks().empty() && error.ranks().front() != number(place_.rank);
  }
  return error.kind() == ErrorKind::peer_failed || error.kind() == ErrorKind::timeout;
}

Status Stepper::end(Status status) {
  if (phase_ == Phase::over) return status;
  // All ranks end here together, so replacing those who exit first would be no use.
  if (!status.ok() && is_disagreement(status.error())) context_.tell_controller(wire::Closed{});
  phase_ = Phase::over;
  return status_ = std::move(status);
}

}  // namespace standfast::state
