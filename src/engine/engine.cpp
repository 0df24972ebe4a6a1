#include "engine/engine.hpp"

#include <algorithm>
#include <utility>

#include "base/check.hpp"
#include "base/text.hpp"

namespace standfast::engine {

void Engine::install(GroupId group, transport::Board board) {
  if (closed_) return;
  SF_CHECK(!busy());
  group_ = group;
  board_ = std::move(board);
  exchange_.reset();
  pipeline_.reset();
  submitted_ = completed_ = warned_of_ = Sequence{0};
  owed_ = Owed::nothing;
  complained_ = false;
  stopped_.reset();
  cause_.reset();
}

void Engine::install(GroupId group, transport::Board board, std::vector<Rank> members) {
  if (closed_) return;
  const auto self = std::ranges::find(members, scope_.world_rank(scope_.place.rank));
  SF_CHECK(self != members.end());
  scope_.place = {rank_at(static_cast<std::size_t>(self - members.begin())), members.size()};
  scope_.members = std::move(members);
  blocker_ = {};
  pipeline_.regroup(scope_.place);
  install(group, std::move(board));
}

void Engine::submit(Operation& operation) {
  if (operation.checked_for.size != scope_.place.size ||
      operation.checked_for.rank != scope_.place.rank) [[unlikely]] {
    operation.refusal = "a repair renumbered the group during the call";
    operation.refuse();
  }
  operation.sequence = submitted_ = successor(submitted_);
  (busy() ? last_->next : first_) = &operation;
  last_ = &operation;
  if (cause_) [[unlikely]] {
    fail_all(*cause_);
  } else if (operation.triggered()) [[unlikely]] {
    triggers_.hold(operation, board_.doorbell(scope_.place.rank));
  }
}

bool Engine::poll() {
  if (!busy() || stopped_) return false;
  if (triggers_.any()) [[unlikely]] {
    if (pull_triggers()) return true;
    if (triggers_.holds(*first_)) {
      blocker_ = scope_.place.rank;
      return false;
    }
  }
  if (phase_ <= Phase::meeting) return meet(*first_);
  if (phase_ == Phase::confirming) return confirm();
  if (const auto& callback = first_->callback;
      callback && callback->finished() && !callback->status().ok()) {
    abort("failed in its reduction function: " + callback->status().error().message());
    return true;
  }
  return move(*first_);
}

void Engine::ring() {
  if (group_ != GroupId{}) board_.panel(scope_.place.rank).doorbell.tap();
}

std::shared_ptr<os::Doorbell> Engine::doorbell() const {
  return board_.doorbell(stopped_ ? scope_.place.rank : blocker_);
}

/// The others wait for an operation that cannot start, so that breaks the group.
bool Engine::pull_triggers() {
  const std::optional<Triggers::Fired> fired = triggers_.next();
  if (fired && !fired->status.ok()) {
    abort("could not start " + name(static_cast<Operation&>(*fired->task)) + ": " +
          fired->status.error().message());
  }
  return fired.has_value();
}

bool Engine::meet(Operation& operation) {
  const bool posting = phase_ == Phase::queued;
  if (posting) {
    if (!exchange_.carries(operation)) pipeline_.prepare(operation);
    exchange_.post(operation);
    // Only now, so that those queued behind it cannot push it out of the log.
    operation.ticket = scope_.log->begin({.kind = operation.kind,
                                          .type = operation.signature.type,
                                          .number = number(operation.sequence),
                                          .count = operation.signature.count,
                                          .group = logged_name_,
                                          .label = wire::FlightLog::shorten(operation.label),
                                          .group_id = group_});
    phase_ = Phase::meeting;
  }
  const bool forwarded = exchange_.forward(operation);
  if (const std::optional<Rank> awaited = exchange_.awaited(operation)) {
    blocker_ = *awaited;
    return posting || forwarded;
  }
  if (!exchange_.agreed()) [[unlikely]] {
    complete(exchange_.disagreement(operation.sequence), Owed::disagreement);
    return true;
  }
  if (exchange_.carries(operation)) {
    exchange_.deliver(operation);
    // Links are made on first use. Until all are, one rank can be done long before the others have
    // met, and its death just after the collective would fail that too.
    const bool connecting = board_.linked() && operation.sequence == Sequence{1};
    if (!wire::is_vote(operation.kind) && !connecting) {
      complete({}, Owed::output);
      return true;
    }
    if (exchange_.relay() != nullptr) return begin_confirming();
    pipeline_.prepare_confirmation();
  }
  pipeline_.start(exchange_.longest());
  operation.waiting_since.reset();
  phase_ = Phase::moving;
  return true;
}

bool Engine::move(Operation& operation) {
  const bool moved = pipeline_.advance(operation);
  if (pipeline_.holds_output() && keeps_output(operation)) {
    kept_output_.assign(operation.output.begin(), operation.output.end());
    complete({}, Owed::kept_output);
    return true;
  }
  if (exchange_.relay() != nullptr && pipeline_.holds_output()) return begin_confirming();
  if (pipeline_.confirmed()) {
    complete({}, Owed::nothing);
    return true;
  }
  blocker_ = pipeline_.blocker();
  if (moved) operation.waiting_since.reset();
  return moved;
}

/// Over links, keeping a copy of a result for ranks that are behind is quicker than a confirmation.
bool Engine::keeps_output(const Operation& operation) const {
  return board_.linked() && operation.kind == wire::Kind::allreduce && !operation.combine &&
         operation.sequence != Sequence{1} && pipeline_.takes_one_round() &&
         operation.bytes * scope_.place.size <= kReportedBytes;
}

bool Engine::begin_confirming() {
  exchange_.relay()->begin({}, {});
  first_->waiting_since.reset();
  phase_ = Phase::confirming;
  confirm();
  return true;
}

bool Engine::confirm() {
  Relay& relay = *exchange_.relay();
  const bool moved = relay.advance();
  if (const std::optional<Rank> awaited = relay.awaited()) {
    blocker_ = *awaited;
  } else {
    complete({}, Owed::nothing);
  }
  return moved;
}

void Engine::complete(Status status, Owed owed) {
  Operation& operation = *std::exchange(first_, first_->next);
  phase_ = Phase::queued;
  search_ = Search::none;
  pipeline_.finish();
  if (busy()) first_->waiting_since.reset();
  completed_ = operation.sequence;
  owed_ = owed;
  if (operation.callback) operation.callback->cancel();
  if (triggers_.any()) triggers_.drop(operation);
  if (operation.ticket != 0) scope_.log->end(operation.ticket, status.ok());
  operation.status = std::move(status);
  if (witness_) witness_(operation);
  operation.release();
}

void Engine::check_deadlines(Instant now) {
  triggers_.check_deadlines(now, scope_.timeout);
  if (complained_ || stopped_ || phase_ == Phase::queued) return;
  for (Operation* operation = first_; operation != nullptr; operation = operation->next) {
    // A timeout is for ranks that are late: not for data that takes its time, nor for the queue.
    Duration allowed = operation->timeout.value_or(scope_.timeout);
    if (phase_ >= Phase::moving || search_ == Search::fruitless)
      allowed = std::max(allowed, scope_.timeout);
    // Its neighbour may only be waiting too, and a rank that still moves data knows better.
    if (phase_ == Phase::confirming && allowed < kForever / 2) allowed *= 2;
    if (std::min(first_->waited(now), operation->waited(now)) < allowed) continue;
    complained_ = report_late(wire::Late::Need::verdict, allowed);
    return;
  }
  if (first_->waited(now) >= kWarnAfter && warned_of_ < first_->sequence) {
    if (report_late(wire::Late::Need::warning, kWarnAfter)) warned_of_ = first_->sequence;
  }
}

void Engine::answer(const wire::Muster& muster) const {
  const Sequence begun = phase_ == Phase::queued ? completed_ : first_->sequence;
  scope_.tell(wire::Presence{muster.group, muster.sequence, begun >= muster.sequence});
}

void Engine::hear(const wire::Absentees& absentees) {
  if (search_ != Search::asked || absentees.sequence != first_->sequence) return;
  absentees_ = absentees.ranks;
  search_ = absentees_.empty() ? Search::fruitless : Search::answered;
  if (absentees_.empty()) first_->waiting_since.reset();
}

/// World ranks, in ascending order. None while the controller is finding out.
std::vector<Rank> Engine::find_absent() {
  const bool meeting = phase_ == Phase::meeting && search_ != Search::fruitless;
  if (meeting && exchange_.relaying()) {
    if (search_ == Search::none) scope_.tell(wire::Missing{group_, first_->sequence});
    search_ = search_ == Search::answered ? Search::none : Search::asked;
    return search_ == Search::none ? absentees_ : std::vector<Rank>();
  }
  std::vector<Rank> absent = meeting ? exchange_.absent(first_->sequence) : std::vector{blocker_};
  for (Rank& rank : absent) rank = scope_.world_rank(rank);
  std::ranges::sort(absent);
  return absent;
}

bool Engine::report_late(wire::Late::Need need, Duration waited) {
  std::vector<Rank> absent = find_absent();
  if (absent.empty()) return false;
  scope_.tell(
      wire::Late{need, group_, number(first_->sequence), name(*first_), std::move(absent), waited});
  return true;
}

void Engine::abort(std::string deed) {
  stop();
  deed.resize(std::min(deed.size(), limits::kCauseBytes));
  scope_.tell(wire::Abort{group_, std::move(deed)});
}

wire::Progress Engine::stop() {
  if (stopped_) return *stopped_;
  // One more look: what the lost rank had finished is then not lost with it, if it has arrived.
  if (phase_ == Phase::meeting) meet(*first_);
  if (phase_ == Phase::moving) move(*first_);
  if (phase_ == Phase::confirming) confirm();

  wire::Progress progress{group_, completed_, holds_first() ? first_->sequence : completed_, {}};
  if (owed_ == Owed::output) progress.last = {exchange_.recall(), std::nullopt};
  if (owed_ == Owed::kept_output) progress.last = {kept_output_, std::nullopt};
  if (owed_ == Owed::disagreement) {
    progress.last = {{}, wire::to_failure(exchange_.disagreement(completed_))};
  }
  stopped_ = progress;
  return progress;
}

void Engine::settle(const wire::Verdict& verdict) {
  if (verdict.group != group_ || cause_) return;
  SF_CHECK(stopped_);
  if (verdict.cut > completed_) {
    SF_CHECK(busy() && first_->sequence == verdict.cut && (holds_first() || verdict.last));
    complete(verdict.last ? first_->adopt(*verdict.last) : Status(), Owed::nothing);
  }
  fail_all(cause_.emplace(verdict.cause));
}

wire::Progress Engine::close(const wire::Failure& cause) {
  wire::Progress progress = stop();
  closed_ = true;
  fail_all(cause_.emplace(cause));
  return progress;
}

void Engine::fail_all(const wire::Failure& cause) {
  while (busy()) {
    complete(blame(cause.kind, name(*first_) + " failed: " + cause.text, cause.culprits),
             Owed::nothing);
  }
}

std::string Engine::name(const Operation& operation) const {
  return name_operation(operation.traits().name, operation.sequence, scope_.name);
}

}  // namespace standfast::engine
