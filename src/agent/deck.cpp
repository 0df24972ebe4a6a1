#include "agent/deck.hpp"

#include <algorithm>
#include <utility>

#include "agent/binding.hpp"
#include "base/overloaded.hpp"
#include "os/caches.hpp"
#include "os/procfs.hpp"
#include "os/system.hpp"

namespace standfast::agent {
namespace {

namespace entry = recovery::entry;

entry::Who who_is(const Worker& worker) { return {worker.posting->rank, worker.posting->tenure}; }

}  // namespace

Deck::Deck(Provisions& provisions, Ties ties)
    : ties_(std::move(ties)),
      self_(provisions.applicant.host.id),
      first_board_(std::move(provisions.board)),
      ports_(std::move(provisions.ports)),
      standby_(std::ranges::count(ties_.ledger.layout().hosts, self_, &wire::Host::id) == 0),
      injector_(ties_.options.injections, ties_.loop, ties_.journal,
                [this](Rank rank) {
                  // The lowest host warns of a rank that the job does not have.
                  const wire::Layout& layout = ties_.ledger.layout();
                  return layout.host_of(index_of(rank) < layout.sites.size() ? rank : Rank{0}).id ==
                         self_;
                }),
      crew_(std::move(provisions.command), std::move(provisions.listener), ties_.reception,
            ties_.ledger.terms().heartbeat_timeout, ties_.loop, ties_.relay, crew_listener()),
      spares_(crew_,
              ties_.options.spares.value_or(standby_ ? ties_.options.programs.front().ranks : 1)),
      executor_(ties_.ledger.terms().routine, ties_.loop, ties_.submit),
      archivist_(ties_.ledger.terms(), ties_.loop, ties_.journal) {}

Crew::Listener Deck::crew_listener() {
  return {{[this](Worker& worker, const wire::FromRank& message) { on_heard(worker, message); },
           [this](Worker& worker, const membership::Fault& fault) { on_lost(worker, fault); }},
          [this](Worker& worker) { on_started(worker); },
          [this](Worker& worker) { on_joined(worker); },
          [this] { report_exits(); },
          ties_.failed};
}

Worker* Deck::holder(Rank rank) const {
  const auto found = holders_.find(rank);
  return found != holders_.end() ? found->second : nullptr;
}

std::size_t Deck::count_ours(std::span<const Rank> ranks) const {
  return std::ranges::count(ranks, self_,
                            [&](Rank rank) { return ties_.ledger.layout().host_of(rank).id; });
}

std::vector<std::string> Deck::history(Rank rank) const {
  const Worker* worker = holder(rank);
  return worker != nullptr ? worker->history() : std::vector<std::string>();
}

void Deck::tick(Instant now) {
  crew_.check(now);
  inspector_.tick(now);
  report_exits();
}

/// Starting a spare takes cores that a repair needs, so it waits until that is over.
void Deck::keep_spares() {
  const bool wanted = ties_.options.spares || standby_ || ties_.ledger.controller().protecting();
  if (wanted && !repairing_) spares_.replenish(ties_.options.spares ? 0 : holders_.size());
}

void Deck::keep_records() {
  if (!ties_.ledger.controller().protecting()) return;
  for (const auto& [rank, worker] : holders_) {
    if (!ties_.ledger.placement().seat(rank).homeless)
      archivist_.keep(rank, ties_.vaults.file(rank));
  }
}

std::optional<os::Signal> Deck::take_signal() {
  for (const auto& [rank, worker] : holders_) {
    const auto [count, signal] = worker->drain_requests();
    if (count <= signals_) continue;
    signals_ = count;
    return os::Signal{signal};
  }
  return std::nullopt;
}

void Deck::ask_to_end(os::Signal signal) {
  for (const auto& [rank, worker] : holders_) worker->ask_to_end(signal);
}

void Deck::on_started(Worker& worker) {
  if (!worker.posting) return;
  if (worker.posting->tenure == Tenure{} && worker.pid() != 0)
    ties_.journal.started(worker.posting->rank, worker.pid());
  if (!worker.joined()) ties_.submit(entry::Started{who_is(worker), worker.pid()});
}

void Deck::on_joined(Worker& worker) {
  if (!worker.posting) {
    ties_.journal.spare_ready(worker.pid());
    return;
  }
  if (worker.posting->tenure != Tenure{})
    ties_.journal.replaced(worker.posting->rank, worker.pid(), false);
  report_joined(worker);
}

void Deck::on_vault(Rank rank) {
  Worker* worker = holder(rank);
  if (worker != nullptr && ties_.vaults.has_arrived(rank, worker->posting->tenure) &&
      awaiting_vault_.erase(rank) > 0)
    report_joined(*worker);
}

void Deck::report_joined(Worker& worker) {
  if (worker.joined() && !awaiting_vault_.contains(worker.posting->rank))
    ties_.submit(entry::Joined{who_is(worker), worker.pid()});
}

void Deck::on_heard(Worker& worker, const wire::FromRank& message) {
  if (!worker.posting) return;
  if (const auto* trapped = std::get_if<wire::Trapped>(&message)) {
    injector_.strike(worker, *trapped);
  } else if (const auto* deposit = std::get_if<wire::Deposit>(&message)) {
    ties_.vaults.deposit(worker.posting->rank, deposit->offset, deposit->size,
                         [&worker] { worker.send(wire::Deposited{}); });
  } else if (const auto* parcel = std::get_if<wire::Parcel>(&message)) {
    ties_.store.hear(worker, *parcel);
  } else if (const auto* stack = std::get_if<wire::Stack>(&message)) {
    inspector_.hear(worker, *stack);
  } else {
    ties_.submit(entry::Said{who_is(worker), message});
  }
}

void Deck::on_lost(Worker& worker, const membership::Fault& fault) {
  if (worker.posting) {
    ties_.submit(entry::Lost{who_is(worker), fault});
    return;
  }
  // The signal that drains a host often reaches its spares too.
  if (ties_.ledger.placement().usable(self_)) ties_.journal.spare_lost(fault.cause);
  spares_.lose(worker);
}

void Deck::report_exits() {
  const auto has_ended = [](const Worker* worker) { return worker->status().has_value(); };
  for (auto next = std::ranges::find_if(running_, has_ended); next != running_.end();
       next = std::ranges::find_if(running_, has_ended)) {
    const Worker& worker = *running_.extract(next).value();
    ties_.submit(entry::Exited{who_is(worker), worker.pid(), *worker.status()});
  }
}

void Deck::send(Rank rank, const wire::ToRank& message, const std::vector<const os::Fd*>& files) {
  Worker* worker = holder(rank);
  if (worker == nullptr) return;
  std::vector<os::Fd> copies;
  for (const os::Fd* file : files) {
    if (copies.emplace_back(file->duplicate()).valid()) continue;
    ties_.failed(os::failure("pass on shared memory"));
    return;
  }
  worker->send(message, std::move(copies));
}

void Deck::act(const recovery::Order& order) {
  const auto apply_any = [this](const auto& chosen) { apply(chosen); };
  std::visit(
      Overloaded{[&](const recovery::Effect& effect) { std::visit(apply_any, effect); }, apply_any},
      order);
}

void Deck::apply(const recovery::Place& order) {
  const auto [rank, tenure] = order.who;
  holders_.erase(rank);
  awaiting_vault_.erase(rank);
  if (order.host != self_ && order.source != self_) return;
  ties_.vaults.begin_tenure(rank, tenure);
  if (order.host != self_) {
    ties_.vaults.hand_over(rank, order.host);
    return;
  }
  if (order.source != self_ && !ties_.vaults.has_arrived(rank, tenure))
    awaiting_vault_.insert(rank);
  if (order.source == HostId{}) start_afresh(order.who);

  const wire::Site site = ties_.ledger.placement().layout().site(rank);
  const Posting posting{rank, tenure, order.berth, site.space, site.host};
  const auto first = [&]() -> Worker& {
    return ties_.options.fork_ranks ? crew_.fork(posting) : crew_.start(posting);
  };
  Worker& worker = tenure == Tenure{} ? first() : spares_.take(posting);
  running_.insert(holders_[rank] = &worker);
  if (tenure == Tenure{}) return;
  repairing_ = true;
  on_started(worker);  // A spare may have started long ago.
  if (worker.joined()) ties_.journal.replaced(rank, worker.pid(), true);
  report_joined(worker);
}

/// What this host may have of a vault that was lost is stale, or partial.
void Deck::start_afresh(entry::Who who) {
  ties_.vaults.clear(who.rank);
  archivist_.fetch(who.rank, ties_.vaults.file(who.rank), [this, who] {
    Worker* worker = holder(who.rank);
    if (worker != nullptr && worker->posting->tenure == who.tenure &&
        awaiting_vault_.erase(who.rank) > 0)
      report_joined(*worker);
  });
}

void Deck::apply(const recovery::Guard& order) {
  if (order.host != self_) return;
  ties_.vaults.begin_tenure(order.who.rank, order.who.tenure);
  ties_.vaults.guard(order.who.rank, order.buddy,
                     [this, order] { ties_.submit(entry::Copied{order.who.rank, order.buddy}); });
}

void Deck::apply(const recovery::Greet& order) {
  Worker* worker = holder(order.rank);
  if (worker == nullptr) return;
  worker->welcomed = true;
  const membership::Terms& terms = ties_.ledger.terms();
  const bool replacement = worker->posting->tenure != Tenure{};
  wire::Welcome welcome{
      .rank = order.rank,
      .layout = replacement ? ties_.ledger.placement().layout() : ties_.ledger.layout(),
      .replacement = replacement,
      .timeout = terms.timeout,
      .traps = injector_.traps_for(order.rank),
      .stopped = order.stopped,
      .deposits = terms.open,
      .routine = terms.routine};
  // Agents that share a machine share its cores.
  const std::vector<Rank> everyone = all_ranks(welcome.layout.sites.size());
  const auto neighbours =
      std::ranges::count(everyone, welcome.layout.host_of(order.rank).name,
                         [&](Rank rank) { return welcome.layout.host_of(rank).name; });
  welcome.crowded = std::cmp_greater(neighbours, os::core_count());
  // Ranks that share a board must cut their data alike, so a replacement gets the first figures.
  if (!caches_) caches_ = os::caches_for(neighbours, os::processors_of(0));
  welcome.caches = *caches_;
  // Only now, so that a spare has seen the same cores in its set-up as the first holder did.
  if (ties_.options.bind && ties_.reception == nullptr && !welcome.crowded) {
    const auto is_ours = [&](Rank rank) { return welcome.layout.together(rank, order.rank); };
    bind_rank(worker->pid(),
              std::ranges::count_if(std::span(everyone).first(index_of(order.rank)), is_ours),
              std::ranges::count_if(everyone, is_ours));
  }

  std::vector<const os::Fd*> files{&ties_.vaults.file(order.rank)};
  if (!replacement) files.push_back(&first_board_);
  if (!ports_.empty()) {
    welcome.wiring = {terms.tcp_only || terms.fabric, terms.encrypt, terms.secret,
                      recovery::Ledger::link_patience(terms.heartbeat_timeout), terms.fabric};
    files.push_back(&ports_[worker->posting->berth]);
  }
  send(order.rank, welcome, files);
}

void Deck::apply(const recovery::Inquire& order) {
  if (const Worker* worker = holder(order.who.rank))
    ties_.submit(
        entry::Account{order.who, worker->activity(), os::is_under_debugger(worker->pid())});
}

void Deck::apply(const recovery::Grant& order) {
  if (holder(order.rank) == nullptr) return;
  wire::Granted granted = order.granted;
  const Result<os::Fd>& memory = stock_.get(granted.group, count_ours(granted.members), order.mail);
  if (!memory.ok()) granted.failure = wire::to_failure(memory.error());
  send(order.rank, granted,
       memory.ok() ? std::vector{&memory.value()} : std::vector<const os::Fd*>());
}

void Deck::apply(const recovery::Remove& order) {
  Worker* worker = holder(order.rank);
  if (worker == nullptr) return;
  worker->retire();
  if (order.kill) worker->kill();
}

void Deck::apply(const recovery::Dismiss& order) {
  apply(recovery::Remove{.rank = order.rank, .kill = true});
}

void Deck::apply(const recovery::Drop& order) {
  holders_.erase(order.rank);
  awaiting_vault_.erase(order.rank);
}

void Deck::apply(const recovery::Install& order) {
  first_board_ = os::Fd();
  const std::size_t ours = count_ours(order.repair.members);
  if (ours == 0) return;
  const Result<os::Fd>& board = stock_.get(order.repair.world, ours, false);
  if (!board.ok()) {
    ties_.failed(board.error());
    return;
  }
  for (const Rank rank : order.repair.members) send(rank, order.repair, {&board.value()});
}

void Deck::apply(const recovery::Execute& order) {
  if (order.host == self_)
    executor_.execute(order.rank, ties_.vaults.file(order.rank), order.command);
}

}  // namespace standfast::agent
