#include "state/stepper.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/limits.hpp"
#include "base/try.hpp"

namespace standfast::state {
namespace {

using wire::Kind;

constexpr std::size_t kMostInterludes = 64;  // Each has a bit. More are refused.

/// Whether every rank got this error, and the group is still whole.
bool is_disagreement(const Error& error) {
  return !error.ranks().empty() &&
         (error.kind() == ErrorKind::mismatch || error.kind() == ErrorKind::invalid_argument);
}

/// Flips one bit in the middle of the first array that has any, or fills that with ones.
void do_harm(wire::Harm harm, State& state, std::size_t sets) {
  for (std::size_t set = 0; set < sets; ++set) {
    for (const Array& array : state.lend(set).arrays) {
      if (array.bytes.empty()) continue;
      // The highest bit of a float32's fraction, which no rounding washes out.
      const std::size_t size = array.bytes.size();
      array.bytes[std::min((size / 8 * 4) + 2, size - 1)] ^= std::byte{0x40};
      if (harm == wire::Harm::corrupt) std::ranges::fill(array.bytes, std::byte{0xFF});
      return;
    }
  }
}

}  // namespace

Stepper::Stepper(Context& context, Vault& vault, State& state, Protection protection, Seat seat)
    : seat_(std::move(seat)),
      course_{context,
              vault,
              state,
              {seat_.rank, seat_.size, all_ranks(seat_.size)},
              !seat_.replacement},
      declared_(state.sets(), protection, seat_.routine),
      upkeep_(course_, declared_, seat_.routine),
      mender_(course_, upkeep_, std::move(protection.phases), seat_.routine),
      status_(declare()) {}

Status Stepper::declare() {
  auto sets = recovery::shards_of(declared_.sets, seat_.size);
  SF_TRY(sets);
  course_.team.sets = std::move(sets).value();
  for (const wire::Set& set : declared_.sets) course_.team.names.push_back(set.name);
  // A replacement's snapshots have their memory already.
  return seat_.replacement ? Status() : upkeep_.check(seat_.neighbours);
}

Protection Stepper::protection() const {
  return {declared_.snapshot_every,
          declared_.checkpoints ? std::optional(declared_.checkpoint_every) : std::nullopt,
          declared_.verify_every};
}

Status Stepper::run(Steps steps, const std::function<Status()>& body) {
  SF_TRY(begin(std::move(steps)));
  for (;;) {
    const Result<bool> more = next();
    SF_TRY(more);
    if (!more.value()) return {};
    Status outcome = body();
    if (!outcome.ok() && (is_disagreement(outcome.error()) || !course_.context.broken())) {
      static_cast<void>(leave());  // Whatever that finds follows from the body's error.
      return outcome;
    }
    // An error of its own has cut its update short.
    if (!outcome.ok() && phase_ == Phase::committed && !course_.is_fault(outcome))
      course_.hit = true;
  }
}

Status Stepper::begin(Steps steps) {
  if (phase_ != Phase::before)
    return Error(ErrorKind::invalid_argument, "the loop has begun already");
  thread_ = std::this_thread::get_id();
  if (steps.interludes.size() > kMostInterludes) {
    status_ = Error(ErrorKind::invalid_argument,
                    fmt::format("a loop has at most {} interludes", kMostInterludes));
  }
  course_.steps = std::move(steps);
  phase_ = Phase::opening;
  if (const Status opened = open(); !opened.ok()) return end(opened);
  phase_ = Phase::boundary;
  return {};
}

Status Stepper::open() {
  if (seat_.replacement) {
    SF_TRY(status_);
    SF_TRY(course_.context.end_setup());
    return mender_.serve();
  }
  // The first vote completes the set-up's collectives. After the second, every rank is known to
  // have left all that its replacement needs.
  const Steps& steps = course_.steps;
  course_.step = Step{steps.start};
  course_.position = steps.start * seat_.size;
  const std::string end =
      steps.positions ? fmt::format("position {}", *steps.positions) : std::to_string(steps.total);
  Ballot ballot;
  SF_TRY(course_.vote(
      Kind::open, ballot, status_,
      fmt::format("steps {} to {}{}", steps.start, end, declared_.digest(steps.interludes))));
  Status kept = course_.context.end_setup();
  const Result<bool> resumed = upkeep_.resume();
  SF_TRY(resumed);
  if (kept.ok()) kept = upkeep_.start_over(std::nullopt);
  ballot.checkpoint = upkeep_.checkpoint_overdue() ? 1 : 0;
  SF_TRY(course_.vote(Kind::open, ballot, kept));
  upkeep_.settle(ballot.checkpoint != 0);
  course_.context.tell_controller(
      wire::Opened{declared_.sets, declared_.snapshot_every != 0, declared_.checkpoints,
                   course_.view, resumed.value() ? std::optional(course_.step) : std::nullopt});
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
    if (course_.context.broken()) SF_TRY(mender_.serve());
    Status tended = upkeep_.tend();
    if (tended.ok() && course_.finished() && !course_.due_interlude()) {
      tended = close();
      if (tended.ok()) return end({});
    }
    if (tended.ok() && !course_.holding && !course_.context.broken()) tended = course_.fence();
    if (!tended.ok() && !course_.is_fault(tended)) return tended;
    if (course_.context.broken()) continue;
    if (!course_.holding) break;
    SF_TRY(mender_.serve());
  }
  phase_ = Phase::undecided;
  interlude_ = course_.due_interlude();
  course_.context.step_began(course_.step);
  reach(interlude_ ? wire::Point::after : wire::Point::idle);
  return {};
}

bool Stepper::commit() {
  if (phase_ != Phase::undecided) return phase_ == Phase::committed;
  // Outside snapshot mode, a rank keeps its own state for the next step before it votes.
  if (const Status fenced = declared_.snapshot_every == 0 ? course_.fence() : Status();
      !fenced.ok())
    return decide(fenced);
  if (interlude_) return commit_interlude();
  const Status kept = upkeep_.before_commit();
  asked_to_hold_ = course_.context.asked_to_hold() || asked_to_hold_;
  Ballot ballot{course_.stop_requested ? 1U : 0U, asked_to_hold_ ? 1U : 0U};
  if (!passes(ballot, kept)) return false;
  course_.stopping = ballot.stop != 0;
  course_.holding = ballot.hold != 0;
  asked_to_hold_ = false;
  upkeep_.after_commit();
  mender_.note_commit();
  reach(wire::Point::update);
  return true;
}

bool Stepper::commit_interlude() {
  Interludes then = course_.interludes;
  then.done |= std::uint64_t{1} << interlude_.value_or(0);
  const Status kept = upkeep_.before_interlude_commit(then);
  Ballot ballot{course_.stop_requested ? 1U : 0U};
  if (!passes(ballot, kept)) return false;
  stopped_by_interlude_ = ballot.stop != 0 && !course_.finished();
  course_.stopping = course_.stopping || ballot.stop != 0;
  course_.interludes = then;
  return true;
}

bool Stepper::passes(Ballot& ballot, const Status& kept) {
  return decide(course_.vote(Kind::commit, ballot, kept));
}

bool Stepper::decide(const Status& voted) {
  phase_ = voted.ok() ? Phase::committed : Phase::vetoed;
  if (!voted.ok() && !course_.is_fault(voted)) static_cast<void>(end(voted));
  return voted.ok();
}

Status Stepper::end_step() {
  const bool committed = commit();
  course_.context.step_ended(committed);
  SF_TRY(status_);
  phase_ = Phase::boundary;
  const bool was_interlude = std::exchange(interlude_, std::nullopt).has_value();
  if (!committed) return {};
  if (const Status fenced = course_.fence(); !fenced.ok() && !course_.is_fault(fenced))
    return fenced;
  if (was_interlude) return upkeep_.pass_interlude(stopped_by_interlude_);
  course_.step = successor(course_.step);
  course_.position += course_.team.members.size();
  course_.interludes = {course_.team.members.size(), 0};
  return upkeep_.pass_boundary();
}

Status Stepper::close() {
  Ballot ballot;
  SF_TRY(course_.vote(Kind::close, ballot));
  course_.context.tell_controller(wire::Closed{});
  return {};
}

Status Stepper::leave() {
  if (phase_ == Phase::before || phase_ == Phase::over) return {};
  Status closed = close();
  if (!closed.ok()) course_.context.tell_controller(wire::Closed{});
  return end(std::move(closed));
}

void Stepper::stop() {
  // A step that is doomed may be acting on a failed collective's output. It runs again, and can ask
  // again then.
  const bool doomed = on_loop_thread() && course_.context.broken() &&
                      (phase_ == Phase::undecided || phase_ == Phase::vetoed);
  if (!doomed) course_.stop_requested = true;
}

Status Stepper::report(FaultKind kind, std::string_view text,
                       std::optional<std::uint64_t> back_to) {
  const auto refuse = [](const char* why) { return Error(ErrorKind::invalid_argument, why); };
  if (kind >= FaultKind::process)
    return refuse("a fault that is reported is link, memory, corrupted or numerical");
  if (back_to && kind != FaultKind::numerical)
    return refuse("only a numerical fault can name the step to go back to");
  const Phase phase = phase_;
  if (phase <= Phase::opening || phase == Phase::over)
    return refuse("a fault can be reported only inside the loop");

  const bool torn = on_loop_thread() && phase == Phase::committed;
  if (kind == FaultKind::memory) course_.doubted = true;
  if (kind == FaultKind::corrupted || (kind == FaultKind::memory && torn)) course_.hit = true;
  return course_.context.alert_controller(
      wire::Alarm{kind, std::string(text.substr(0, limits::kCauseBytes)),
                  back_to ? std::optional(Step{*back_to}) : std::nullopt});
}

Status Stepper::restart() {
  if (phase_ == Phase::over && !status_.ok()) return status_;
  if (phase_ == Phase::before || phase_ == Phase::over || !course_.context.broken())
    return Error(ErrorKind::invalid_argument, "only a loop that a fault has broken can restart");
  const Status ended = end_step();
  return end(ended.ok() ? mender_.serve(true) : ended);
}

void Stepper::abandon(bool replaceable) {
  if (!replaceable) course_.context.tell_controller(wire::Closed{});
  phase_ = Phase::over;
}

void Stepper::reach(wire::Point point) {
  const wire::Harm harm = course_.context.reach(point, step());
  if (harm == wire::Harm::none) return;
  do_harm(harm, course_.state, declared_.sets.size());
  course_.state.release();
  if (harm == wire::Harm::corrupt) static_cast<void>(report(FaultKind::corrupted, "injected"));
}

Status Stepper::end(Status status) {
  if (phase_ == Phase::over) return status;
  // All ranks end here together, so replacing those who exit first would be no use.
  if (!status.ok() && is_disagreement(status.error()))
    course_.context.tell_controller(wire::Closed{});
  phase_ = Phase::over;
  return status_ = std::move(status);
}

}  // namespace standfast::state
