#include "recovery/controller.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"

namespace standfast::recovery {

using membership::Fault;
using membership::Loss;
using Seat = Seats::Seat;

Effects Controller::step(Instant now, const Event& event) {
  job_.now = now;
  std::visit([&](const auto& each) { take(each); }, event);
  if (protecting() && running() && gathering()) exclude_late();
  decide();
  if (protecting() && running()) {
    steward_.attend();
    decide();
  }
  if (protecting() && job_.groups.all_broken()) {
    exclude_late();
    procedure_.advance();
  }
  return std::exchange(job_.effects, {});
}

void Controller::take(const Joined& event) {
  if (!job_.seats[event.rank].fresh) job_.groups.world().attach(event.rank, job_.effects);
}

void Controller::take(const Heard& heard) {
  std::visit(
      [&]<typename Message>(const Message& message) {
        if constexpr (requires { this->hear(heard.rank, message); }) {
          hear(heard.rank, message);
        } else {
          job_.groups.hear(job_.now, job_.policy.decision_deadline, heard);
        }
      },
      heard.message);
}

void Controller::take(const Wished& wished) {
  const bool was_leaving = job_.wishes.has(Wish::dump);
  steward_.hear(wished);
  if (!running() && !was_leaving && job_.wishes.has(Wish::dump)) procedure_.restart();
}

void Controller::take(const Vacant& event) {
  bool news = false;
  for (const Rank rank : job_.seats.where(&Seat::fresh)) {
    const bool vacant = std::ranges::count(event.ranks, rank) > 0;
    news = (!std::exchange(job_.seats.edit(rank)->vacant, vacant) && vacant) || news;
  }
  if (news && can_shrink(event.ranks)) procedure_.restart();
}

void Controller::take(const Hopeless& event) {
  if (protecting() && !running() && arbiter_.despair(event.reason)) procedure_.restart();
}

void Controller::hear(Rank rank, const wire::Leave& leave) {
  const bool clean = leave.failure.empty();
  lose(rank, clean ? Fault{Loss::left, "left the job"} : Fault{Loss::crashed, leave.failure}, false,
       leave.progress);
}

void Controller::hear(Rank /*rank*/, const wire::Opened& opened) {
  if (job_.loop != Situation::Loop::before) return;
  job_.loop = Situation::Loop::open;
  job_.view.id = opened.view;
  job_.groups.excuse_stopped();
  if (opened.resumed) job_.effects.emplace_back(Resumed{*opened.resumed});
  if (const Status declared = job_.reserves.declare(opened); !declared.ok())
    job_.end_loop(declared.error().message());
}

void Controller::hear(Rank rank, const wire::Closed& /*closed*/) {
  job_.end_loop(job_.view.name(rank) + " has left the loop");
}

void Controller::hear(Rank rank, const wire::Alarm& alarm) {
  const bool compared = !alarm.suspects.empty();
  const std::vector<Rank> culprits = compared ? only(alarm.suspects, members()) : std::vector{rank};
  const auto is_known = [&](const Incident& incident) {
    return incident.kind == alarm.kind && incident.rank == culprits.front();
  };
  if (protecting() && alarm.kind < FaultKind::process && !culprits.empty() &&
      std::ranges::none_of(arbiter_.counsel().incidents(), is_known)) {
    const bool goes_back = alarm.kind >= FaultKind::corrupted;
    const std::string deed = compared ? "has corrupted state"
                                      : fmt::format("reported a {} fault{}{}", name_of(alarm.kind),
                                                    alarm.text.empty() ? "" : ": ", alarm.text);
    const wire::Failure failure{ErrorKind::peer_failed,
                                compared ? alarm.text : job_.view.name(rank) + " " + deed,
                                culprits};
    // The same values give the same fault again, as a bug does. Reports of one step count as one.
    const Fault fault{goes_back ? Loss::crashed : Loss::killed, deed, !job_.blamed};
    blame(failure, alarm.kind);
    arbiter_.charge(culprits.front(), fault);
    for (const Rank culprit : culprits) {
      job_.effects.emplace_back(Reported{{culprit, alarm.kind, failure.text}});
      if (alarm.kind == FaultKind::memory || alarm.kind == FaultKind::corrupted)
        job_.seats.edit(culprit)->damaged = true;
    }
    job_.groups.world().complain(failure, job_.effects);
  }
  // Even a rank's second report may come after it has been found clean.
  if (alarm.kind == FaultKind::memory) procedure_.restart();
  if (alarm.kind == FaultKind::corrupted || alarm.kind == FaultKind::numerical)
    job_.reserves.recall({alarm.back_to, alarm.kind == FaultKind::corrupted});
  job_.effects.emplace_back(Send{rank, wire::Noted{}});
}

void Controller::hear(Rank rank, const wire::Setback& setback) {
  const std::string text = job_.view.name(rank) + " " + setback.deed;
  if (protecting() && arbiter_.despair(text, true)) {
    job_.blamed = last_blamed_;
    blame({ErrorKind::peer_failed, "the repair failed", {rank}}, FaultKind::process);
    job_.groups.world().complain({ErrorKind::peer_failed, text, {rank}}, job_.effects);
  }
  job_.effects.emplace_back(Send{rank, wire::Noted{}});
}

void Controller::hear(Rank rank, const wire::Ready& ready) {
  if (running() && !gathering()) job_.seats.set_deadline(job_.deadline());
  if (ready.stranded && !job_.seats.any(&Seat::stranded)) {
    arbiter_.charge(rank, {Loss::crashed, "could not go on between two steps", false});
    procedure_.restart();
  }
  job_.seats.edit(rank)->ready = ready;
  job_.seats.edit(rank)->kept = ready.kept;
  // A vault is a step ahead of a vote that failed, so it counts only if its rank knows no better.
  const bool alone = job_.seats.census().survivors == 0 && !ready.kept.own.empty();
  job_.frontier =
      std::max(job_.frontier, ready.step.value_or(alone ? ready.kept.own.back() : Step{}));
  if (job_.loop == Situation::Loop::over) job_.effects.emplace_back(Send{rank, job_.refusal()});
}

void Controller::hear(Rank rank, const wire::Done& done) {
  done.task == wire::Task::park ? steward_.hear(rank, done) : procedure_.hear(rank, done);
}

void Controller::hear(Rank /*rank*/, const wire::Committed& committed) {
  if (committed.view != job_.view.id) return;
  // A report of this view may have come first, and then its checkpoint is still to be loaded.
  if (running()) job_.reserves.note_repaired();
  if (job_.seats.census().ready == 0) job_.reserves.note_going_on();
  if (job_.seats.census().newcomers > 0) {
    for (const Rank rank : job_.groups.world().members()) job_.seats.edit(rank)->newcomer = false;
  }
  if (broken_since_ && running()) {
    job_.effects.emplace_back(Recovered{committed.step, job_.now - *broken_since_, job_.planned});
    broken_since_.reset();
    job_.planned = false;
  }
  // The step that was repaired proves nothing: a script may fail in the update of every step.
  if (committed.step > job_.frontier) arbiter_.forgive();
}

void Controller::lose(Rank rank, const Fault& fault, bool kill,
                      std::span<const wire::Progress> progress) {
  if (job_.seats[rank].fault) return;
  const bool expected = fault.loss == Loss::left && !protecting();
  job_.seats.remove({rank, job_.view.holders[index_of(rank)], fault, kill, expected}, progress);
  if (expected) return;
  const wire::Failure failure{
      ErrorKind::peer_failed, job_.view.name(rank) + " " + fault.cause, {rank}};
  if (job_.loop != Situation::Loop::over) blame(failure, FaultKind::process);
  if (!protecting()) job_.effects.emplace_back(Unrepaired{failure, false});
}

void Controller::blame(const wire::Failure& failure, FaultKind kind) {
  job_.blamed = job_.blamed.value_or(failure);  // Later faults are often its consequences.
  last_blamed_ = job_.blamed;
  job_.planned = false;
  for (const Rank rank : failure.culprits) arbiter_.counsel().note({rank, kind, failure.text});
  procedure_.restart();
}

void Controller::decide() {
  // A step is vetoed as a whole. The world is stopped before any other group has its verdict, so a
  // rank that sees a collective fail can no longer vote.
  if (protecting()) {
    const bool was_running = running();
    const auto earlier = std::ssize(job_.effects);
    job_.groups.spread();
    // A group's messages fail without a verdict, so the world's stop goes ahead of that news too.
    if (was_running) std::ranges::rotate(job_.effects, job_.effects.begin() + earlier);
  }
  if (!running()) {
    broken_since_ = broken_since_.value_or(job_.now);
    steward_.interrupt();
  }
  job_.groups.conclude_headcounts(job_.now);
  const Duration patience = job_.policy.decision_deadline;
  while (const std::optional<Rank> rank = job_.groups.overdue(job_.now, patience))
    lose(*rank, {Loss::killed, "did not answer within " + name_duration(patience)}, true);
  if (!job_.groups.decide()) return;
  job_.seats.set_deadline(job_.deadline());
  procedure_.restart();

  // An abort breaks the world with nobody lost. So does a deadline, whose culprits soon are.
  const wire::Failure& cause = job_.groups.world().verdict().value().cause;
  if (cause.kind == ErrorKind::aborted && protecting() && !job_.blamed) {
    job_.planned = false;
    for (const Rank rank : cause.culprits)
      arbiter_.counsel().note({rank, FaultKind::link, cause.text});
  }
}

bool Controller::gathering() const {
  return job_.seats.census().ready > 0 && job_.seats.census().awaited > 0;
}

void Controller::exclude_late() {
  const wire::Failure* cause = veto();
  if (cause != nullptr && cause->kind == ErrorKind::timeout) {
    // They have had their time already.
    for (const Rank rank : cause->culprits) {
      if (job_.seats[rank].survivor())
        lose(rank, {Loss::killed, "missed the deadline of a collective"}, true);
    }
  }
  for (const Rank rank : job_.seats.late(job_.now)) {
    const std::string limit = name_duration(job_.policy.arrival_deadline);
    if (job_.seats[rank].asked && procedure_.asks_vault(rank)) {
      procedure_.give_up_on(rank, "its host did not answer within " + limit);
    } else {
      const char* what = job_.seats[rank].ready ? "did not finish its phase of the repair"
                         : cause != nullptr     ? "was not ready for the repair"
                                                : "did not reach the end of its step";
      lose(rank, {Loss::killed, fmt::format("{} within {}", what, limit)}, true);
    }
  }
}

}  // namespace standfast::recovery
