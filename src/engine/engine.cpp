#include "engine/engine.hpp"

#include <algorithm>
#include <utility>

#include "base/check.hpp"
#include "base/text.hpp"

namespace standfast::engine {
namespace {

Error failed(const Operation& operation, const wire::Failure& cause) {
  const auto name = name_operation(wire::name_of(operation.signature.kind), operation.sequence);
  return blame(cause.kind, name + " failed: " + cause.text, cause.culprits);
}

}  // namespace

void Engine::install(ViewId view, transport::Board board) {
  if (closed_) return;
  SF_CHECK(!busy());
  view_ = view;
  board_ = std::move(board);
  pipeline_.reset();
  submitted_ = completed_ = Sequence{0};
  owed_ = Owed::nothing;
  complained_ = false;
  stopped_.reset();
  cause_.reset();
}

void Engine::submit(Operation& operation) {
  operation.sequence = submitted_ = successor(submitted_);
  if (cause_) [[unlikely]] {
    finish(operation, failed(operation, *cause_));
    return;
  }
  (busy() ? last_->next : first_) = &operation;
  last_ = &operation;
}

bool Engine::poll() {
  if (!busy() || stopped_) return false;
  return phase_ == Phase::moving ? move(*first_) : meet(*first_);
}

bool Engine::meet(Operation& operation) {
  const bool small = exchange_.carries(operation);
  const bool posting = phase_ == Phase::queued;
  if (posting) {
    if (!small) pipeline_.prepare(operation);
    exchange_.post(operation);
    phase_ = Phase::meeting;
  }
  if (const std::optional<Rank> awaited = exchange_.awaited(operation)) {
    blocker_ = *awaited;
    return posting;
  }
  if (!exchange_.agreed()) [[unlikely]] {
    complete(exchange_.disagreement(operation.sequence), Owed::disagreement);
    return true;
  }
  if (small) {
    exchange_.deliver(operation);
    if (!wire::is_vote(operation.signature.kind)) {
      complete({}, Owed::output);
      return true;
    }
    pipeline_.prepare_confirmation();
  }
  pipeline_.start();
  phase_ = Phase::moving;
  return true;
}

bool Engine::move(Operation& operation) {
  const bool moved = pipeline_.advance(operation);
  if (pipeline_.confirmed()) {
    complete({}, Owed::nothing);
    return true;
  }
  blocker_ = pipeline_.blocker();
  return moved;
}

void Engine::complete(Status status, Owed owed) {
  Operation& operation = *std::exchange(first_, first_->next);
  phase_ = Phase::queued;
  completed_ = operation.sequence;
  owed_ = owed;
  finish(operation, std::move(status));
}

void Engine::finish(Operation& operation, Status status) {
  operation.status = std::move(status);
  if (witness_) witness_(operation);
  operation.done.store(true, std::memory_order_release);
}

std::optional<wire::Complaint> Engine::check_deadlines(Instant now) {
  if (complained_ || stopped_ || phase_ == Phase::queued) return std::nullopt;
  for (Operation* operation = first_; operation != nullptr; operation = operation->next) {
    const Instant since = operation->waiting_since.value_or(now);
    operation->waiting_since = since;
    // A caller's timeout is for ranks that are late, not for data that takes its time.
    Duration allowed = operation->timeout.value_or(settings_.timeout);
    if (phase_ == Phase::moving) allowed = std::max(allowed, settings_.timeout);
    if (now - since < allowed) continue;

    std::vector<Rank> absent{blocker_};
    if (phase_ == Phase::meeting) absent = exchange_.absent(first_->sequence);
    if (absent.empty()) return std::nullopt;
    complained_ = true;
    return wire::Complaint{view_, std::move(absent), allowed};
  }
  return std::nullopt;
}

std::optional<wire::Complaint> Engine::interrupt() {
  if (stopped_ || cause_ || std::exchange(complained_, true)) return std::nullopt;
  return wire::Complaint{view_, {}, {}};
}

wire::Progress Engine::stop() {
  if (stopped_) return *stopped_;
  // One more look: what the lost rank had finished is then not lost with it, if it has arrived.
  if (phase_ == Phase::meeting) meet(*first_);
  if (phase_ == Phase::moving) move(*first_);

  wire::Progress progress{view_, completed_, holds_first() ? first_->sequence : completed_, {}};
  if (owed_ == Owed::output) progress.last = {exchange_.recall(completed_), std::nullopt};
  if (owed_ == Owed::disagreement) {
    progress.last = {{}, wire::to_failure(exchange_.disagreement(completed_))};
  }
  stopped_ = progress;
  return progress;
}

void Engine::settle(const wire::Verdict& verdict) {
  if (verdict.view != view_ || cause_) return;
  SF_CHECK(stopped_);
  if (verdict.cut > completed_) {
    SF_CHECK(busy() && first_->sequence == verdict.cut && (holds_first() || verdict.last));
    complete(verdict.last ? first_->adopt(*verdict.last) : Status(), Owed::nothing);
  }
  fail_all(verdict.cause);
}

wire::Progress Engine::close(const wire::Failure& cause) {
  wire::Progress progress = stop();
  closed_ = true;
  fail_all(cause);
  return progress;
}

void Engine::fail_all(const wire::Failure& cause) {
  cause_ = cause;
  while (busy()) complete(failed(*first_, cause), Owed::nothing);
}

}  // namespace standfast::engine
