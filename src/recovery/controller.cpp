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
    : policy_(policy), budget_(policy.max_restarts), seats_(size) {
  view_.holders.resize(size);
}

Effects Controller::step(Instant now, const Event& event) {
  now_ = now;
  std::visit(Overloaded{[&](const Seated& e) { view_.holders[index_of(e.rank)] = e.holder; },
                        [&](const Joined& e) { join(e.rank); },
                        [&](const Lost& e) { lose(e.rank, e.fault, false); },
                        [&](const Heard& e) { hear(e.rank, e.message); },
                        [&](const Ending& e) { end_loop(e.reason); }, [](const Tick&) {}},
             event);
  if (auto* stopping = std::get_if<Stopping>(&phase_)) decide(*stopping);
  if (auto* broken = std::get_if<Broken>(&phase_); broken != nullptr && protecting()) {
    repair(broken->verdict);
  }
  return std::exchange(effects_, {});
}

void Controller::join(Rank rank) {
  Seat& seat = seats_[index_of(rank)];
  seat.joined = true;
  if (seat.fresh) return;
  // Nothing can have completed without it, so no agreement waits for its report.
  if (!std::holds_alternative<Running>(phase_))
    effects_.emplace_back(Send{rank, wire::Stop{view_.id}});
  if (const auto* broken = std::get_if<Broken>(&phase_)) {
    effects_.emplace_back(Send{rank, broken->verdict});
  }
}

void Controller::hear(Rank rank, const wire::FromRank& message) {
  const auto report = [&](const wire::Progress& progress) {
    if (auto* stopping = std::get_if<Stopping>(&phase_)) stopping->agreement.report(rank, progress);
  };
  std::visit(
      Overloaded{
          [&](const wire::Complaint& complaint) {
            const auto is_rank = [&](Rank r) { return index_of(r) < seats_.size(); };
            if (complaint.view != view_.id || !std::ranges::all_of(complaint.absent, is_rank))
              return;
            if (auto* agreement = stop()) agreement->complain(rank, complaint);
          },
          [&](const wire::Report& answer) { report(answer.progress); },
          [&](const wire::Leave& leave) {
            stop();
            report(leave.progress);
            const bool clean = leave.failure.empty();
            lose(rank,
                 clean ? Fault{Loss::left, "left the job"} : Fault{Loss::crashed, leave.failure},
                 false);
          },
          [&](const wire::Opened&) { loop_ = std::max(loop_, LoopState::open); },
          [&](const wire::Closed&) { end_loop(view_.name(rank) + " has left the loop"); },
          [&](const wire::Ready& ready) {
            seats_[index_of(rank)].ready = ready;
            if (loop_ == LoopState::over) effects_.emplace_back(Send{rank, refusal()});
          },
          [&](const wire::Committed& committed) { note_commit(committed); }, [](const auto&) {}},
      message);
}

void Controller::lose(Rank rank, const Fault& fault, bool kill) {
  Seat& seat = seats_[index_of(rank)];
  if (seat.fault) return;
  seat.fault = fault;
  const bool expected = fault.loss == Loss::left && !protecting();
  effects_.emplace_back(Remove{rank, view_.holders[index_of(rank)], fault, kill, expected});
  if (auto* agreement = stop()) agreement->lose(rank, fault);
  if (expected) return;
  const wire::Failure failure{ErrorKind::peer_failed, view_.name(rank) + " " + fault.cause, {rank}};
  blamed_ = blamed_.value_or(failure);  // Later faults are often its consequences.
  if (!protecting()) effects_.emplace_back(Unrepaired{failure, false});
}

void Controller::note_commit(const wire::Committed& committed) {
  if (committed.view != view_.id) return;
  if (broken_since_ && std::holds_alternative<Running>(phase_)) {
    effects_.emplace_back(Recovered{committed.step, now_ - *broken_since_});
    broken_since_.reset();
  }
  // One commit proves nothing: a script may fail in the update of every step.
  if (committed.step > resumed_at_) budget_.forgive();
}

membership::Agreement* Controller::stop() {
  if (std::holds_alternative<Running>(phase_)) {
    std::set<Rank> running;
    for (std::size_t rank = 0; rank < seats_.size(); ++rank) {
      if (seats_[rank].joined) running.insert(rank_at(rank));
    }
    phase_ = Stopping{{view_, std::move(running)}, now_ + policy_.decision_deadline};
    broken_since_ = broken_since_.value_or(now_);
    send_to_members(wire::Stop{view_.id});
  }
  auto* stopping = std::get_if<Stopping>(&phase_);
  return stopping != nullptr ? &stopping->agreement : nullptr;
}

void Controller::decide(Stopping& stopping) {
  while (now_ >= stopping.due && !stopping.agreement.awaited().empty()) {
    lose(*stopping.agreement.awaited().begin(),
         {Loss::killed, "did not answer within " + name_duration(policy_.decision_deadline)}, true);
  }
  if (!stopping.agreement.awaited().empty()) return;

  const wire::Verdict verdict = stopping.agreement.verdict();
  phase_ = Broken{verdict};
  const bool clean = std::ranges::all_of(verdict.cause.culprits, [&](Rank rank) {
    const std::optional<Fault>& fault = seats_[index_of(rank)].fault;
    return fault && fault->loss == Loss::left && !protecting();
  });
  effects_.emplace_back(Decided{verdict, clean});
  send_to_members(verdict);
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
  if (const auto reason = budget_.spend(rank, fault.loss)) {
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
  const std::optional<wire::Repair> plan = plan_repair(successor(view_.id), holdings);
  if (!plan) {
    end_loop("no rank with a good copy of the state is left");
    return;
  }
  view_.id = plan->view;
  resumed_at_ = plan->step;
  blamed_.reset();
  phase_ = Running{};
  std::ranges::fill(seats_, Seat{.joined = true});
  effects_.emplace_back(Install{*plan});
}

void Controller::end_loop(const std::string& reason) {
  if (loop_ == LoopState::over) return;
  loop_ = LoopState::over;
  over_because_ = reason;
  if (std::holds_alternative<Running>(phase_)) return;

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

void Controller::send_to_members(const wire::ToRank& message) {
  for (std::size_t index = 0; index < seats_.size(); ++index) {
    const Seat& seat = seats_[index];
    if (seat.joined && !seat.fault) effects_.emplace_back(Send{rank_at(index), message});
  }
}

}  // namespace standfast::recovery
