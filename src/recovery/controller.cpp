#include "recovery/controller.hpp"

#include <algorithm>
#include <utility>

#include "base/overloaded.hpp"
#include "base/text.hpp"
#include "recovery/plan.hpp"

namespace standfast::recovery {

using membership::Fault;
using membership::Loss;

Controller::Controller(std::size_t size, Policy policy)
    : policy_(policy),
      budget_(policy.max_restarts),
      view_{.holders = std::vector<membership::Holder>(size)},
      seats_(size),
      groups_(view_, effects_) {}

Effects Controller::step(Instant now, const Event& event) {
  now_ = now;
  std::visit(Overloaded{[&](const Seated& e) { view_.holders[index_of(e.rank)] = e.holder; },
                        [&](const Joined& e) {
                          if (!seats_[index_of(e.rank)].fresh)
                            groups_.world().attach(e.rank, effects_);
                        },
                        [&](const Lost& e) { lose(e.rank, e.fault, e.kill); },
                        [&](const Heard& e) { hear(e); },
                        [&](const Ending& e) { end_loop(e.reason); }, [](const Tick&) {}},
             event);
  decide();
  if (protecting() && groups_.all_broken()) repair(groups_.world().verdict().value());
  return std::exchange(effects_, {});
}

void Controller::hear(const Heard& heard) {
  const Rank rank = heard.rank;
  std::visit(
      Overloaded{[&](const wire::Leave& leave) {
                   const bool clean = leave.failure.empty();
                   lose(rank,
                        clean ? Fault{Loss::left, "left the job"}
                              : Fault{Loss::crashed, leave.failure},
                        false, leave.progress);
                 },
                 [&](const wire::Opened&) {
                   if (loop_ != LoopState::before) return;
                   loop_ = LoopState::open;
                   groups_.excuse_stopped();
                 },
                 [&](const wire::Closed&) { end_loop(view_.name(rank) + " has left the loop"); },
                 [&](const wire::Ready& ready) {
                   seats_[index_of(rank)].ready = ready;
                   if (loop_ == LoopState::over) effects_.emplace_back(Send{rank, refusal()});
                 },
                 [&](const wire::Committed& committed) { note_commit(committed); },
                 [&](const auto&) { groups_.hear(now_, heard); }},
      heard.message);
}

void Controller::lose(Rank rank, const Fault& fault, bool kill,
                      std::span<const wire::Progress> progress) {
  Seat& seat = seats_[index_of(rank)];
  if (seat.fault) return;
  seat.fault = fault;
  const bool expected = fault.loss == Loss::left && !protecting();
  effects_.emplace_back(Remove{rank, view_.holders[index_of(rank)], fault, kill, expected});
  groups_.lose(rank, fault, progress);
  if (expected) return;
  const wire::Failure failure{ErrorKind::peer_failed, view_.name(rank) + " " + fault.cause, {rank}};
  blamed_ = blamed_.value_or(failure);  // Later faults are often its consequences.
  if (!protecting()) effects_.emplace_back(Unrepaired{failure, false});
}

void Controller::note_commit(const wire::Committed& committed) {
  if (committed.view != view_.id) return;
  if (broken_since_ && running()) {
    effects_.emplace_back(Recovered{committed.step, now_ - *broken_since_});
    broken_since_.reset();
  }
  // One commit proves nothing: a script may fail in the update of every step.
  if (committed.step > resumed_at_) budget_.forgive();
}

void Controller::decide() {
  // A step is vetoed as a whole. The world is stopped before any other group has its verdict, so a
  // rank that sees a collective fail can no longer vote.
  if (protecting()) {
    const bool was_running = running();
    const auto earlier = std::ssize(effects_);
    groups_.spread();
    // A group's messages fail without a verdict, so the world's stop goes ahead of that news too.
    if (was_running) std::ranges::rotate(effects_, effects_.begin() + earlier);
  }
  if (!running()) broken_since_ = broken_since_.value_or(now_);
  while (const std::optional<Rank> rank = groups_.overdue(now_, policy_.decision_deadline)) {
    lose(*rank, {Loss::killed, "did not answer within " + name_duration(policy_.decision_deadline)},
         true);
  }
  if (!groups_.decide()) return;
  for (Seat& seat : seats_) seat.due = now_ + policy_.arrival_deadline;
}

void Controller::repair(const wire::Verdict& verdict) {
  for (std::size_t index = 0; index < seats_.size(); ++index) {
    const Seat& seat = seats_[index];
    const Rank rank = rank_at(index);
    // A rank that missed a collective's deadline has had its time already.
    const bool missed = verdict.cause.kind == ErrorKind::timeout && !seat.fresh &&
                        std::ranges::count(verdict.cause.culprits, rank) > 0;
    if (missed) lose(rank, {Loss::killed, "missed the deadline of a collective"}, true);
    if (!seat.ready && now_ >= seat.due) {
      lose(rank,
           {Loss::killed,
            "was not ready for the repair within " + name_duration(policy_.arrival_deadline)},
           true);
    }
  }
  if (std::ranges::all_of(seats_, [](const Seat& seat) { return seat.fault || seat.fresh; })) {
    end_loop("no rank with a good copy of the state is left");
    return;
  }
  for (std::size_t index = 0; index < seats_.size(); ++index) {
    const std::optional<Fault>& fault = seats_[index].fault;
    if (fault && !replace(rank_at(index), *fault)) return;
  }
  if (std::ranges::all_of(seats_, [](const Seat& seat) { return seat.ready.has_value(); }))
    install();
}

bool Controller::replace(Rank rank, const Fault& fault) {
  const std::optional<std::string> reason = policy_.replaces
                                                ? budget_.spend(rank, fault)
                                                : "only `standfast run` can start a replacement";
  if (reason) {
    blamed_ = {ErrorKind::peer_failed, view_.name(rank) + " " + fault.cause, {rank}};
    end_loop(*reason);
    return false;
  }
  seats_[index_of(rank)] = {.fresh = true, .due = now_ + policy_.arrival_deadline};
  effects_.emplace_back(Replace{rank});
  return true;
}

void Controller::install() {
  std::vector<wire::Ready> holdings;
  holdings.reserve(seats_.size());
  for (const Seat& seat : seats_) holdings.push_back(seat.ready.value_or(wire::Ready{}));
  const std::optional<wire::Repair> plan =
      plan_repair(successor(view_.id), groups_.next_id(), holdings);
  if (!plan) {
    end_loop("no rank with a good copy of the state is left");
    return;
  }
  view_.id = plan->view;
  resumed_at_ = plan->step;
  blamed_.reset();
  groups_.renew();
  std::ranges::fill(seats_, Seat{});
  effects_.emplace_back(Install{*plan});
}

void Controller::end_loop(const std::string& reason) {
  if (loop_ == LoopState::over) return;
  loop_ = LoopState::over;
  over_because_ = reason;
  if (running()) return;

  effects_.emplace_back(Unrepaired{refusal().failure, true});
  for (std::size_t index = 0; index < seats_.size(); ++index) {
    Seat& seat = seats_[index];
    if (seat.fault) continue;
    if (seat.fresh) {
      seat.fault = {Loss::left, "was dismissed"};
      effects_.emplace_back(Dismiss{rank_at(index)});
    } else if (seat.ready) {
      effects_.emplace_back(Send{rank_at(index), refusal()});
    }
  }
}

wire::Refusal Controller::refusal() const {
  const wire::Failure fault = blamed_.value_or(wire::Failure{.text = "the loop was disturbed"});
  return {{fault.kind, fault.text + ", and there is no repair: " + over_because_, fault.culprits}};
}

}  // namespace standfast::recovery
