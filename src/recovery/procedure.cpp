#include "recovery/procedure.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace standfast::recovery {
namespace {

using Seat = Seats::Seat;
using wire::Task;

constexpr const char* kNoCopy = "no rank with a good copy of the state is left";

}  // namespace

void Procedure::restart() {
  strategy_.reset();
  command_.reset();
  dump_failure_.clear();
  job_.seats.forget_questions();
  arbiter_.counsel().withdraw();
}

void Procedure::hear(Rank rank, const wire::Done& done) {
  if (!command_ || done.view != command_->view || done.task != command_->task ||
      !std::exchange(job_.seats.edit(rank)->asked, false))
    return;
  if (done.hit) job_.seats.edit(rank)->spoiled = true;
  if (done.task == Task::survey) job_.seats.edit(rank)->kept = done.kept;
  if (done.failure.empty()) return;
  if (done.task == Task::stop || done.task == Task::clean) {
    arbiter_.despair(job_.view.name(rank) + " " + done.failure, true);
    restart();
  } else if (dump_failure_.empty()) {
    dump_failure_ = fmt::format("for rank {}, {}", number(rank), done.failure);
  }
}

bool Procedure::asks_vault(Rank rank) const {
  return command_ && command_->task >= Task::survey &&
         (command_->task != Task::dump ||
          !std::ranges::binary_search(command_->plan.sources, rank));
}

void Procedure::give_up_on(Rank rank, const std::string& failure) {
  hear(rank, {command_.value().view, command_.value().task, failure});
}

void Procedure::advance() {
  if (!strategy_) strategy_ = arbiter_.choose();
  while (strategy_ && job_.protecting() && job_.seats.census().asked == 0 &&
         job_.seats.census().on_their_way == 0 && next_phase()) {
  }
}

/// False if it has to wait for replacements.
bool Procedure::next_phase() {
  if (!command_) {
    ask_survivors(Task::stop);
  } else if (command_->task == Task::stop) {
    ask_survivors(Task::clean);
  } else if (strategy_ < Strategy::restart) {
    if (job_.seats.census().awaited > 0) return false;
    install();
  } else if (!dump_failure_.empty() || command_->task == Task::seal) {
    conclude();
  } else if (command_->task == Task::clean) {
    survey();
  } else if (command_->task == Task::survey) {
    dump();
  } else {
    command_->task = Task::seal;
    job_.seats.ask(command_->members.front(), *command_, true, job_.deadline());
  }
  return true;
}

void Procedure::ask_survivors(Task task) {
  command_ = {job_.view.id, task};
  for (const Rank rank : job_.seats.where(&Seat::survivor))
    job_.seats.ask(rank, *command_, false, job_.deadline());
}

/// Each attempt has a view of its own, so that none mixes its files with another's.
void Procedure::survey() {
  job_.view.id = successor(job_.view.id);
  command_ = {job_.view.id, Task::survey};
  for (const Rank rank : job_.seats.where(&Seat::member)) {
    if (!job_.seats[rank].survivor()) job_.seats.ask(rank, *command_, true, job_.deadline());
  }
}

void Procedure::dump() {
  const std::optional<wire::Plan> plan = job_.reserves.plan_at_hand(job_.seats.holdings());
  if (!plan) {
    dump_failure_ = kNoCopy;
    return;
  }
  // A newcomer that has not been in a view has nothing to leave.
  const std::vector<Rank> members = job_.seats.where([&](const Seat& seat) {
    return seat.member() &&
           (!seat.newcomer || std::ranges::count(seat.kept.own, plan->stamp.step) > 0);
  });
  const bool verified = job_.seats.any([&](const Seat& seat) {
    return seat.ready && seat.ready->verified && seat.ready->step == plan->stamp.step;
  });
  command_ = {
      job_.view.id, Task::dump, *plan, members, static_cast<std::uint32_t>(job_.seats.size()),
      verified};
  for (const Rank rank : members)
    job_.seats.ask(rank, *command_, asks_vault(rank), job_.deadline());
}

void Procedure::conclude() {
  const Step step = command_.value().plan.stamp.step;
  const bool saved = dump_failure_.empty();
  const std::string account = saved ? fmt::format("the job was saved before step {}", number(step))
                                    : "the job could not be saved: " + dump_failure_;
  if (strategy_ == Strategy::dump) {
    const std::string reason = arbiter_.reason() + "; " + account;
    if (saved) job_.wishes.grant(Wish::dump, step);
    job_.end_loop(reason, saved && arbiter_.resumable());
    return;
  }
  if (!saved) job_.effects.emplace_back(Warn{account + "; it restarts from its last checkpoint"});
  job_.reserves.recall({});
  for (const Rank rank : job_.seats.where(&Seat::survivor))
    job_.seats.retire(rank, "was restarted");
  for (const Rank rank : job_.seats.where(&Seat::lost)) job_.seats.replace(rank, job_.deadline());
  restart();
  strategy_ = Strategy::replace;
}

void Procedure::install() {
  wire::Repair repair{.view = successor(job_.view.id),
                      .world = job_.groups.next_id(),
                      .members = job_.seats.where(&Seat::member),
                      .rebuild = job_.seats.where(&Seat::spoiled),
                      .newcomers = job_.seats.where(&Seat::newcomer),
                      .frontier = job_.frontier,
                      .hold = job_.wishes.hold()};
  const std::optional<wire::Plan> plan = job_.reserves.plan(job_.seats.holdings(), repair.view);
  if (!plan) {
    job_.end_loop(job_.reserves.recalled() ? "the job has no --checkpoint-dir to go back to"
                                           : kNoCopy);
    return;
  }
  repair.plan = *plan;
  if (plan->origin == wire::Origin::memory) {
    auto moves = moves_for(job_.reserves.sets(), repair.members, plan->sources);
    if (!moves) {
      job_.end_loop(fmt::format("the repair would take more than {} transfers", kMoves));
      return;
    }
    repair.moves = std::move(*moves);
  }
  job_.view.id = repair.view;
  job_.blamed.reset();
  job_.groups.renew(repair.members);
  job_.seats.resume();
  arbiter_.counsel().close();
  restart();
  job_.effects.emplace_back(Install{repair});
  job_.wishes.grant_enacted(plan->origin == wire::Origin::checkpoint ? job_.frontier
                                                                     : plan->stamp.step);
}

}  // namespace standfast::recovery
