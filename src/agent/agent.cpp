#include "agent/agent.hpp"

#include <csignal>
#include <utility>

#include "os/system.hpp"
#include "transport/shm/board.hpp"

namespace standfast::agent {
namespace {

constexpr Duration kGrace = std::chrono::seconds(5);  // Between a request to end and SIGKILL.

}  // namespace

Agent::Agent(Options options, Provisions provisions, Relay& relay)
    : options_(std::move(options)),
      first_board_(std::move(provisions.board)),
      vaults_(std::move(provisions.vaults)),
      host_(os::host_name()),
      clock_(membership::watcher_clock(options_.heartbeat_timeout)),
      journal_(std::move(provisions.events), relay),
      injector_(options_.injections, loop_, journal_),
      crew_(std::in_place, std::move(provisions.command), std::move(provisions.listener),
            options_.heartbeat_timeout, loop_, relay, crew_listener()),
      spares_(*crew_, options_.spares.value_or(1)),
      roster_(options_.ranks),
      // A frozen rank misses its heartbeat first, which is the better account of it.
      controller_(options_.ranks,
                  {2 * options_.heartbeat_timeout, options_.timeout, options_.max_restarts}) {}

Crew::Listener Agent::crew_listener() {
  return {{[this](Worker& worker, const wire::FromRank& message) { on_heard(worker, message); },
           [this](Worker& worker, const membership::Fault& fault) { on_lost(worker, fault); }},
          [this](Worker& worker) { on_started(worker); },
          [this](Worker& worker) { on_joined(worker); },
          [this] { on_ended(); },
          [this](const Error& error) { end_now({1, error.message()}); }};
}

Ending Agent::run(const os::Fd& signals, const os::Fd& tether) {
  loop_.on_readable(signals.get(), [&] {
    while (const std::optional<os::Signal> signal = os::take_signal(signals)) on_signal(*signal);
  });
  loop_.on_readable(tether.get(), [this] {
    end_now({os::Exit{SIGKILL}.status(), "its launcher was killed", true});
  });
  for (std::size_t index = 0; index < options_.ranks; ++index) {
    roster_.seat(rank_at(index), crew_->start(rank_at(index), false));
  }
  loop_.post([this] { tick(); });
  loop_.run();

  Ending ending = forced_ ? *forced_ : roster_.ending().value_or(Ending{});
  crew_.reset();
  if (!forced_) injector_.warn_of_unreached();
  journal_.exit(ending.status, ending.reason);
  return ending;
}

void Agent::tick() {
  crew_->check(clock_.advance(os::monotonic_time()));
  feed(recovery::Tick{});
  loop_.after(membership::beat_interval(options_.heartbeat_timeout), [this] { tick(); });
}

void Agent::on_signal(os::Signal signal) {
  if (signal.number == SIGCHLD) {
    crew_->reap();
    return;
  }
  if (forced_) return;
  forced_ = {os::Exit{signal.number}.status(), "it was ended by " + os::signal_name(signal.number),
             true};
  feed(recovery::Ending{forced_->reason});
  for (std::size_t index = 0; index < options_.ranks; ++index) {
    roster_.holder(rank_at(index)).ask_to_end(signal);
  }
  loop_.after(kGrace, [this] { loop_.stop(); });
}

void Agent::on_ended() {
  if (roster_.ending()) {
    loop_.stop();
  } else if (options_.fail_fast && !controller_.protecting() && !forced_) {
    // A rank may leave the job cleanly, and fail afterwards.
    if (const Ending failure = roster_.first_failure(); failure.status != 0)
      end_now({1, failure.reason});
  }
}

void Agent::on_started(Worker& worker) {
  if (!roster_.holds(worker) || worker.joined()) return;
  feed(recovery::Seated{*worker.rank, {host_, worker.pid()}});
  if (!worker.replacement && worker.pid() != 0) journal_.started(*worker.rank, worker.pid());
}

void Agent::on_joined(Worker& worker) {
  if (!worker.rank) {
    journal_.spare_ready(worker.pid());
    return;
  }
  if (worker.replacement) journal_.replaced(*worker.rank, worker.pid(), false);
  welcome(worker);
}

void Agent::welcome(Worker& worker) {
  const Rank rank = *worker.rank;
  const wire::Welcome welcome{
      rank,
      wire::Layout::alone(host_, static_cast<std::uint32_t>(options_.ranks)),
      std::nullopt,
      worker.replacement,
      options_.ranks > os::core_count(),
      options_.timeout,
      injector_.traps_for(rank),
      !controller_.running()};
  std::vector<const os::Fd*> files{&vaults_[index_of(rank)]};
  if (!worker.replacement) files.push_back(&first_board_);
  send_with_files(worker, welcome, files);
  feed(recovery::Seated{rank, {host_, worker.pid()}});
  feed(recovery::Joined{rank});
}

void Agent::send_with_files(Worker& worker, const wire::ToRank& message,
                            const std::vector<const os::Fd*>& files) {
  std::vector<os::Fd> copies;
  for (const os::Fd* file : files) {
    if (copies.emplace_back(file->duplicate()).valid()) continue;
    end_now({1, os::failure("pass on shared memory").message()});
    return;
  }
  worker.send(message, std::move(copies));
}

void Agent::on_heard(Worker& worker, const wire::FromRank& message) {
  if (!worker.rank) return;
  if (const auto* query = std::get_if<wire::Query>(&message)) {
    answer(table_.serve(*worker.rank, *query));
  } else if (const auto* trapped = std::get_if<wire::Trapped>(&message)) {
    injector_.strike(worker, *trapped);
  } else {
    recovery::Heard heard{*worker.rank, message};
    if (const auto* late = std::get_if<wire::Late>(&message)) {
      for (const Rank rank : late->absent) {
        if (index_of(rank) < options_.ranks)
          heard.activities.push_back(roster_.holder(rank).activity());
      }
    }
    feed(heard);
  }
}

void Agent::on_lost(Worker& worker, const membership::Fault& fault) {
  if (worker.rank) {
    feed(recovery::Lost{*worker.rank, fault});
    return;
  }
  if (!forced_) journal_.warning("a spare " + fault.cause);
  spares_.lose(worker);
}

void Agent::answer(const std::vector<store::Reply>& replies) {
  for (const store::Reply& reply : replies) roster_.holder(reply.to).send(reply.answer);
}

void Agent::feed(const recovery::Event& event) {
  for (const recovery::Effect& effect :
       controller_.step(clock_.advance(os::monotonic_time()), event)) {
    std::visit([this](const auto& chosen) { apply(chosen); }, effect);
  }
  keep_spares();
}

void Agent::apply(const recovery::Send& send) { roster_.holder(send.rank).send(send.message); }

void Agent::apply(const recovery::Grant& grant) {
  wire::Granted granted = grant.granted;
  const Result<os::Fd>& memory = stock_.get(granted.group, granted.members.size(), grant.mail);
  if (!memory.ok()) granted.failure = wire::to_failure(memory.error());
  send_with_files(roster_.holder(grant.rank), granted,
                  memory.ok() ? std::vector{&memory.value()} : std::vector<const os::Fd*>());
}

void Agent::apply(const recovery::Remove& removal) {
  Worker& worker = roster_.holder(removal.rank);
  worker.retire();
  if (removal.kill) worker.kill();
  table_.forget(removal.rank);
  if (removal.expected || forced_) return;
  roster_.note_fault(removal.rank,
                     membership::name(removal.rank, removal.holder) + " " + removal.fault.cause);
  journal_.fault(removal, worker.history());
}

void Agent::apply(const recovery::Replace& order) {
  repairing_ = true;
  Worker& worker = spares_.take(order.rank);
  roster_.seat(order.rank, worker);
  if (!worker.joined()) {
    loop_.post([this, &worker] { on_started(worker); });  // A spare may have started long ago.
    return;
  }
  journal_.replaced(order.rank, worker.pid(), true);
  loop_.post([this, &worker] {
    if (!worker.retired()) welcome(worker);
  });
}

void Agent::apply(const recovery::Dismiss& order) {
  Worker& worker = roster_.holder(order.rank);
  worker.retire();
  worker.kill();
  roster_.unseat(order.rank);
  if (roster_.ending()) loop_.stop();
}

void Agent::apply(const recovery::Install& order) {
  const Result<os::Fd> board = transport::shm::create_board(options_.ranks);
  if (!board.ok()) {
    end_now({1, board.error().message()});
    return;
  }
  first_board_ = os::Fd();
  journal_.repair(order.repair, options_.ranks);
  table_.allow_waits();
  wire::Repair repair = order.repair;
  repair.layout = wire::Layout::alone(host_, static_cast<std::uint32_t>(options_.ranks));
  for (std::size_t index = 0; index < options_.ranks; ++index) {
    send_with_files(roster_.holder(rank_at(index)), repair, {&board.value()});
  }
}

void Agent::apply(const recovery::Decided& decided) {
  if (!decided.clean && !forced_) journal_.decision(decided);
}

void Agent::apply(const recovery::Recovered& recovered) {
  repairing_ = false;
  journal_.recovered(recovered);
}

void Agent::apply(const recovery::Unrepaired& unrepaired) {
  answer(table_.fail_waits(unrepaired.cause));
  if (forced_) return;
  if (unrepaired.gave_up) {
    journal_.gave_up(unrepaired.cause.text);
    roster_.note_giving_up(unrepaired.cause.text);
  }
  if (options_.fail_fast) end_now({1, unrepaired.cause.text});
}

/// Starting a spare takes cores that a repair needs, so it waits until that is over.
void Agent::keep_spares() {
  if ((options_.spares || controller_.protecting()) && !repairing_ && !forced_) spares_.replenish();
}

void Agent::end_now(Ending ending) {
  if (!forced_) forced_ = std::move(ending);
  loop_.stop();
}

}  // namespace standfast::agent
