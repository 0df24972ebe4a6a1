#include "recovery/ledger.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/overloaded.hpp"
#include "base/text.hpp"

namespace standfast::recovery {
namespace {

using membership::Applicant;
using membership::Loss;

membership::Terms terms_of(const std::vector<Applicant>& hosts) {
  membership::Terms terms = hosts.front().terms;
  terms.encrypt = std::ranges::any_of(hosts, [](const Applicant& h) { return h.terms.encrypt; });
  return terms;
}

}  // namespace

Ledger::Ledger(const std::vector<Applicant>& hosts)
    : terms_(terms_of(hosts)),
      placement_(hosts),
      layout_(placement_.layout()),
      // A frozen rank or host misses its heartbeat first, which is the better account of it.
      controller_(layout_.sites.size(), {2 * terms_.heartbeat_timeout, terms_.timeout,
                                         terms_.max_restarts, terms_.replaces}),
      roster_(layout_.sites.size()),
      fences_(layout_) {
  for (const Rank rank : all_ranks(layout_.sites.size())) {
    roster_.note_host(rank, layout_.host_of(rank).id);
    feed(Seated{rank, {layout_.host_of(rank).name, 0}});
  }
}

membership::Roll Ledger::roll() const {
  membership::Roll roll = placement_.roll();
  roll.waiting = controller_.waiting() || quarrels_.waiting() || fences_.waiting();
  roll.over = over_;
  return roll;
}

Orders Ledger::enter(Instant now, HostId from, const Entry& entry) {
  advance(now);
  if (over_ || placement_.find(from) == nullptr) return {};
  std::visit([&](const auto& each) { take(from, each); }, entry);
  return finish();
}

Orders Ledger::exclude(Instant now, HostId silent) {
  advance(now);
  if (over_) return {};
  remove(silent, "has been silent for " + name_duration(terms_.heartbeat_timeout));
  return finish();
}

Orders Ledger::tick(Instant now) {
  advance(now);
  if (over_) return {};
  while (const auto ruling =
             quarrels_.rule(now, terms_.heartbeat_timeout / 2, placement_.hosts())) {
    remove(ruling->loser, fmt::format("is cut off from {}: {}",
                                      placement_.find(ruling->other)->name(), ruling->attempts));
  }
  feed(Tick{});
  fences_.tick(now, controller_.view());
  return finish();
}

void Ledger::advance(Instant now) {
  now_ = now;
  for (const Rank rank : placement_.vacancies()) controller_.postpone(now, rank);
}

Orders Ledger::finish() {
  while (const auto inquiry = inquiries_.take_finished()) conclude(*inquiry);
  watch_vacancies();
  controller_.veto() != nullptr ? fences_.veto(*controller_.veto()) : fences_.resume();
  for (const Order& order : orders_) {
    const auto* place = std::get_if<Place>(&order);
    if (place == nullptr || !is_seated(place->who)) continue;
    roster_.note_host(place->who.rank, place->host);
    fences_.renew(place->who.rank, place->host);
  }
  // It comes last, so that a rank knows of a stop before the store fails it for the same cause.
  for (store::News& news : fences_.take()) orders_.emplace_back(std::move(news));
  if (const std::optional<Finished> ending = roster_.ending()) {
    over_ = true;
    orders_.emplace_back(*ending);
  }
  return std::exchange(orders_, {});
}

void Ledger::watch_vacancies() {
  if (!controller_.protecting() || controller_.running()) {
    vacant_.clear();
    return;
  }
  if (const std::vector<Rank> ranks = placement_.orphans(); !ranks.empty()) {
    feed(Ending{"no host has a copy of the per-rank state of " + name_ranks(ranks)});
    return;
  }
  const std::vector<Rank> ranks = placement_.vacancies();
  if (std::exchange(vacant_, ranks) != ranks && !ranks.empty()) {
    orders_.emplace_back(
        Effect(Warn{fmt::format("no host has room for {}; waiting up to {} for one to join",
                                name_ranks(ranks), name_duration(terms_.rejoin_timeout))}));
  }
  const auto is_overdue = [&](Rank rank) {
    return now_ - placement_.seat(rank).vacated >= terms_.rejoin_timeout;
  };
  if (std::ranges::any_of(ranks, is_overdue)) {
    feed(
        Ending{fmt::format("no host came to take {} within {} (a --standby takes as many as its "
                           "-n; see also --rejoin-timeout)",
                           name_ranks(ranks), name_duration(terms_.rejoin_timeout))});
  }
}

bool Ledger::is_seated(const entry::Who& who) const {
  return index_of(who.rank) < layout_.sites.size() && !placement_.seat(who.rank).removed &&
         placement_.seat(who.rank).tenure == who.tenure;
}

void Ledger::take(HostId from, const entry::Started& started) {
  if (is_seated(started.who))
    feed(Seated{started.who.rank, {placement_.find(from)->host.name, started.pid}});
}

void Ledger::take(HostId from, const entry::Joined& joined) {
  if (!is_seated(joined.who)) return;
  take(from, entry::Started{joined.who, joined.pid});
  placement_.note_joined(now_, joined.who.rank, orders_);
  orders_.emplace_back(Greet{joined.who.rank, !controller_.running()});
  feed(Joined{joined.who.rank});
}

void Ledger::take(HostId /*from*/, const entry::Said& said) {
  if (!is_seated(said.who)) return;
  const Rank rank = said.who.rank;
  std::visit(Overloaded{[&](const wire::Query& query) { answer(table_.serve(rank, query)); },
                        [&](const wire::Late& late) { inquire(said, late.absent); },
                        [&](const wire::Unreachable& news) { inquire(said, {&news.rank, 1}); },
                        [&](const auto&) { feed(Heard{rank, said.message}); }},
             said.message);
}

void Ledger::take(HostId /*from*/, const entry::Fenced& fenced) {
  if (is_seated({fenced.arrival.rank, fenced.tenure})) fences_.arrive(now_, fenced.arrival);
}

void Ledger::take(HostId from, const entry::Lost& lost) {
  if (!is_seated(lost.who)) return;
  membership::Fault fault = lost.fault;
  fault.counts = placement_.usable(from);
  feed(Lost{lost.who.rank, fault});
}

void Ledger::take(HostId /*from*/, const entry::Exited& exited) {
  roster_.note_exit(exited.who.rank, exited.who.tenure, exited.pid, exited.status);
}

void Ledger::take(HostId /*from*/, const entry::Account& account) {
  if (is_seated(account.who)) inquiries_.hear(account);
}

void Ledger::take(HostId /*from*/, const entry::Copied& copied) {
  placement_.note_copied(copied.rank, copied.buddy);
}

void Ledger::take(HostId /*from*/, const entry::Arrived& arrived) {
  if (placement_.knows(arrived.applicant.host.id)) return;
  orders_.emplace_back(HostJoined{arrived.applicant});
  placement_.add(arrived.applicant, orders_);
}

void Ledger::take(HostId from, const entry::Severed& severed) {
  if (placement_.find(severed.peer) != nullptr)
    quarrels_.add(now_, from, severed.peer, severed.attempts);
}

void Ledger::take(HostId from, const entry::Closing& closing) {
  placement_.close(from);
  if (placement_.all_closing()) feed(Ending{closing.reason});
}

void Ledger::take(HostId from, const entry::Quit& quit) {
  remove(from, "has left: " + quit.reason);
}

void Ledger::inquire(const entry::Said& complaint, std::span<const Rank> ranks) {
  std::set<Rank> awaited;
  for (const Rank rank : ranks) {
    if (index_of(rank) >= layout_.sites.size()) continue;
    const Placement::Seat& seat = placement_.seat(rank);
    if (seat.removed || !seat.joined) continue;
    awaited.insert(rank);
    orders_.emplace_back(Inquire{{rank, seat.tenure}});
  }
  inquiries_.open(complaint, std::move(awaited));
}

void Ledger::conclude(const Inquiries::Inquiry& inquiry) {
  const auto& [who, message] = inquiry.complaint;
  if (!is_seated(who)) return;
  if (const auto* late = std::get_if<wire::Late>(&message)) {
    Heard heard{who.rank, message};
    for (const Rank rank : late->absent) {
      const auto account = inquiry.accounts.find(rank);
      heard.activities.push_back(account != inquiry.accounts.end() ? account->second.activity
                                                                   : "has not joined the job yet");
    }
    feed(heard);
    return;
  }
  // Only a rank that has been listening all the while shows that the network is at fault.
  const auto& [rank, tenure, attempts] = std::get<wire::Unreachable>(message);
  if (inquiry.accounts.empty() || inquiry.accounts.at(rank).debugged || !is_seated({rank, tenure}))
    return;
  const Placement::Seat& seat = placement_.seat(rank);
  if (now_ - seat.joined.value() < link_patience(terms_.heartbeat_timeout)) return;
  if (const HostId asker = placement_.seat(who.rank).host; asker != seat.host) {
    quarrels_.add(now_, asker, seat.host, attempts);
    return;
  }
  const std::string cause =
      fmt::format("cannot be reached by rank {}: {}", number(who.rank), attempts);
  feed(Lost{rank, {Loss::killed, cause}, true});
}

void Ledger::remove(HostId host, const std::string& cause) {
  if (placement_.find(host) == nullptr) return;
  orders_.emplace_back(HostLost{*placement_.find(host), cause});
  bool counts = placement_.usable(host);
  placement_.remove(host, orders_);
  quarrels_.forget(host);
  for (const Rank rank : all_ranks(layout_.sites.size())) {
    // It may have been placed there by this very entry.
    const Placement::Seat& seat = placement_.seat(rank);
    if (seat.host == host && !seat.removed) roster_.note_host(rank, host);
  }
  roster_.lose_host(host);
  for (const Rank rank : all_ranks(layout_.sites.size())) {
    if (placement_.seat(rank).host == host)
      feed(Lost{
          rank,
          {Loss::killed, "was lost with its host, which " + cause, std::exchange(counts, false)}});
  }
  fences_.lose_host(host);
}

void Ledger::feed(const Event& event) {
  for (Effect& effect : controller_.step(now_, event)) follow(effect);
}

void Ledger::follow(Effect& effect) {
  if (auto* install = std::get_if<Install>(&effect))
    install->repair.layout = layout_ = placement_.layout();
  orders_.emplace_back(effect);
  const auto retire = [&](Rank rank, const std::string& cause, bool clean) {
    fences_.lose(
        rank, {ErrorKind::peer_failed, controller_.view().name(rank) + " " + cause, {rank}}, clean);
    placement_.note_removed(rank);
    table_.forget(rank);
    inquiries_.excuse(rank);
  };
  const auto remove = [&](const Remove& order) {
    retire(order.rank, order.fault.cause, order.expected);
    if (const Placement::Seat& seat = placement_.seat(order.rank); seat.host == HostId{})
      roster_.note_exit(order.rank, seat.tenure, 0, 1);  // It never had a process.
    if (!order.expected)
      roster_.note_fault(order.rank, name(order.rank, order.holder) + " " + order.fault.cause);
  };
  const auto replace = [&](const Replace& order) {
    placement_.replace(now_, order.rank, orders_);
    roster_.seat(order.rank, placement_.seat(order.rank).tenure);
  };
  const auto dismiss = [&](const Dismiss& order) {
    retire(order.rank, "was lost, and its repair was called off", false);
    roster_.unseat(order.rank);
  };
  const auto give_up = [&](const Unrepaired& order) {
    answer(table_.fail_waits(order.cause));
    if (order.gave_up) roster_.note_giving_up(order.cause.text);
  };
  const auto resume = [&](const Install&) {
    table_.allow_waits();
    fences_.resume();
  };
  std::visit(Overloaded{remove, replace, dismiss, give_up, resume, [](const auto&) {}},
             std::as_const(effect));
}

void Ledger::answer(const std::vector<store::Reply>& replies) {
  for (const store::Reply& reply : replies)
    orders_.emplace_back(Effect(Send{reply.to, reply.answer}));
}

}  // namespace standfast::recovery
