#include "agent/agent.hpp"

#include <csignal>
#include <utility>

#include "agent/guardian.hpp"
#include "os/system.hpp"
#include "transport/shm/board.hpp"

namespace standfast::agent {
namespace {

constexpr Duration kGrace = std::chrono::seconds(5);  // Between a request to end and SIGKILL.

std::vector<os::Fd> copy_of(const os::Fd& file) {
  std::vector<os::Fd> files;
  files.push_back(file.duplicate());
  return files;
}

}  // namespace

Agent::Agent(Options options, Provisions provisions)
    : options_(std::move(options)),
      first_board_(std::move(provisions.board)),
      vaults_(std::move(provisions.vaults)),
      host_(os::host_name()),
      clock_(membership::watcher_clock(options_.heartbeat_timeout)),
      journal_(std::move(provisions.events), relay_),
      crew_(std::in_place, std::move(provisions.command), std::move(provisions.listener),
            options_.heartbeat_timeout, loop_, relay_, crew_listener()),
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
          [this] {
            if (roster_.ending()) loop_.stop();
          }};
}

int Agent::run(const os::Fd& tether) {
  for (const int signal : ending_signals()) {
    loop_.on_signal(signal, [this, signal] {
      wind_down({os::Exit{signal}.status(), "it was ended by " + os::signal_name(signal)}, signal);
    });
  }
  loop_.on_readable(tether.get(), [this] {
    forced_ = {os::Exit{SIGKILL}.status(), "its launcher was killed"};
    loop_.stop();
  });
  for (std::size_t index = 0; index < options_.ranks; ++index) {
    roster_.seat(rank_at(index), crew_->start(rank_at(index), false));
  }
  loop_.post([this] { tick(); });
  loop_.run();
  loop_.forget(tether.get());

  const Ending ending = forced_ ? *forced_ : roster_.ending().value_or(Ending{});
  crew_.reset();
  for (const Injection& injection : options_.injections) {
    if (!injection.fired) journal_.warning("--inject " + injection.text + " was never reached");
  }
  journal_.exit(ending.status, ending.reason);
  return ending.status;
}

void Agent::tick() {
  crew_->check(clock_.advance(os::monotonic_time()));
  feed(recovery::Tick{});
  loop_.after(membership::beat_interval(options_.heartbeat_timeout), [this] { tick(); });
}

void Agent::on_started(Worker& worker) {
  if (!roster_.holds(worker) || worker.joined()) return;
  feed(recovery::Seated{*worker.rank, {host_, worker.pid()}});
  if (!worker.replacement) journal_.started(*worker.rank, worker.pid());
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
  wire::Welcome welcome{rank,
                        static_cast<std::uint32_t>(options_.ranks),
                        worker.replacement,
                        options_.ranks > os::core_count(),
                        options_.timeout,
                        {}};
  for (std::uint32_t index = 0; index < options_.injections.size(); ++index) {
    const Injection& injection = options_.injections[index];
    if (injection.rank == rank && !injection.fired) {
      welcome.traps.push_back({index, injection.point, injection.step});
    }
  }
  std::vector<os::Fd> files = copy_of(vaults_[index_of(rank)]);
  if (!worker.replacement) files.push_back(first_board_.duplicate());
  worker.send(welcome, std::move(files));
  feed(recovery::Seated{rank, {host_, worker.pid()}});
  feed(recovery::Joined{rank});
}

void Agent::on_heard(Worker& worker, const wire::FromRank& message) {
  if (!worker.rank) return;
  if (const auto* query = std::get_if<wire::Query>(&message)) {
    answer(table_.serve(*worker.rank, *query));
  } else if (const auto* trapped = std::get_if<wire::Trapped>(&message)) {
    if (trapped->id < options_.injections.size()) inject(worker, trapped->id);
  } else {
    feed(recovery::Heard{*worker.rank, message});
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

void Agent::inject(Worker& worker, std::size_t index) {
  Injection& injection = options_.injections[index];
  injection.fired = true;
  journal_.injected(injection.rank, worker.pid(), injection.text);
  if (injection.kind == Injection::Kind::slow) {
    loop_.after(injection.delay, [&worker] { worker.send(wire::Release{}); });
  } else if (injection.kind == Injection::Kind::kill) {
    worker.signal(SIGKILL);
  } else {
    worker.signal(SIGSTOP);
    worker.send(wire::Release{});  // It goes on if someone thaws it in time.
  }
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

void Agent::apply(const recovery::Remove& removal) {
  Worker& worker = roster_.holder(removal.rank);
  worker.retire();
  if (removal.kill) worker.kill();
  table_.forget(removal.rank);
  if (removal.expected || forced_) return;
  roster_.note_fault(removal.rank,
                     membership::name(removal.rank, removal.holder) + " " + removal.fault.cause);
  journal_.fault(removal);
}

void Agent::apply(const recovery::Replace& order) {
  repairing_ = true;
  Worker& worker = spares_.take(order.rank);
  roster_.seat(order.rank, worker);
  if (!worker.joined()) return;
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
    loop_.post([this, error = board.error()] { wind_down({1, error.message()}, SIGTERM); });
    return;
  }
  journal_.repair(order.repair, options_.ranks);
  table_.allow_waits();
  for (std::size_t index = 0; index < options_.ranks; ++index) {
    roster_.holder(rank_at(index)).send(order.repair, copy_of(board.value()));
  }
}

void Agent::apply(const recovery::Decided& decided) {
  if (!decided.clean && !forced_) journal_.decision(decided.verdict);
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
  if (!options_.fail_fast) return;
  loop_.post([this, reason = unrepaired.cause.text] { wind_down({1, reason}, SIGKILL); });
}

/// Starting a spare takes cores that a repair needs, so it waits until that is over.
void Agent::keep_spares() {
  if ((options_.spares || controller_.protecting()) && !repairing_ && !forced_) spares_.replenish();
}

void Agent::wind_down(Ending ending, int signal) {
  if (forced_) return;
  forced_ = std::move(ending);
  feed(recovery::Ending{forced_->reason});
  for (std::size_t index = 0; index < options_.ranks; ++index) {
    roster_.holder(rank_at(index)).signal(signal);
    roster_.holder(rank_at(index)).signal(SIGCONT);
  }
  loop_.after(kGrace, [this] { loop_.stop(); });
}

}  // namespace standfast::agent
