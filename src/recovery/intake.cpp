// What each kind of entry does to the ledger.

#include <fmt/core.h>

#include "base/overloaded.hpp"
#include "base/text.hpp"
#include "base/try.hpp"
#include "recovery/ledger.hpp"

namespace standfast::recovery {

using membership::Loss;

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
                        [&](const wire::Late& late) {
                          if (late.need != wire::Late::Need::warning) note_stall();
                          inquire(said, late.absent);
                        },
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

void Ledger::take(HostId from, const entry::Copied& copied) {
  placement_.note_copied(from, copied.rank, copied.buddy);
}

void Ledger::take(HostId /*from*/, const entry::Arrived& arrived) {
  if (placement_.knows(arrived.applicant.host.id)) return;
  orders_.emplace_back(HostJoined{arrived.applicant});
  placement_.add(arrived.applicant, orders_);
  vacancies_.note_room();
}

void Ledger::take(HostId from, const entry::Severed& severed) {
  if (placement_.find(severed.peer) != nullptr)
    quarrels_.add(now_, from, severed.peer, severed.attempts);
}

void Ledger::take(HostId from, const entry::Draining& draining) {
  if (!controller_.protecting() && placement_.usable(from))
    orders_.emplace_back(Discharge{from, "the job is not in a protected loop"});
  // The second time, it may have been discharged already.
  if (controller_.protecting() && (placement_.usable(from) || drains_.has(from)))
    drains_.add(*placement_.find(from), draining.reason, draining.due, orders_);
  placement_.drain(from);
  // Dropping an absent rank again finds it another buddy.
  const auto is_left = [&](const Berthing& seat) { return seat.absent && seat.buddy == from; };
  for (const Rank rank : placement_.where(is_left)) placement_.drop(rank, orders_);
}

void Ledger::take(HostId from, const entry::Closing& closing) {
  drains_.forget(from);
  petitions_.end_drain(from, closing.reason, orders_);
  placement_.close(from);
  if (placement_.all_closing()) feed(Ending{closing.reason});
}

void Ledger::take(HostId from, const entry::Quit& quit) {
  remove(from, "has left: " + quit.reason);
}

void Ledger::take(HostId from, const entry::Asked& asked) {
  const bool drain = asked.verb == entry::Asked::Verb::drain;
  const Status taken = drain ? take_drain(from, asked) : take_wish(from, asked);
  if (!taken.ok()) orders_.emplace_back(Answered{from, asked.id, false, taken.error().message()});
}

Status Ledger::take_drain(HostId from, const entry::Asked& asked) {
  const auto refuse = [](const std::string& reason) { return Error(ErrorKind::aborted, reason); };
  if (!controller_.protecting()) return refuse("the job is not in a protected loop");
  const Result<HostId> found = host_of(from, asked, placement_);
  SF_TRY(found);
  const HostId host = found.value();
  const std::string name = placement_.find(host)->name();
  if (!placement_.usable(host) && !drains_.has(host)) return refuse(name + " is leaving already");
  if (const auto objection = drains_.objection(host, controller_, placement_))
    return refuse(*objection);
  petitions_.add({from, asked.id, std::nullopt, host, name});
  take(host, entry::Draining{"was asked to drain", true});
  return {};
}

Status Ledger::take_wish(HostId from, const entry::Asked& asked) {
  const Result<Wished> wished = wish_of(from, asked, controller_, placement_);
  SF_TRY(wished);
  const auto& [wish, ranks, reason] = wished.value();
  petitions_.add({from, asked.id, wish, {}, name_ranks(ranks)});
  if (wish == Wish::migrate) placement_.earmark(ranks);
  feed(wished.value());
  return {};
}

void Ledger::take(HostId from, const Choice& choice) {
  if (from == adviser_) feed(choice);
}

void Ledger::take(HostId from, const Executed& executed) {
  if (executions_.hear(from, executed)) feed(executed);
}

/// Ranks that wait together miss their deadlines together, and the first sees the most.
void Ledger::note_stall(std::vector<store::Decision> fences) {
  constexpr Duration kTogether = std::chrono::seconds(1);
  if (stalled_at_ && now_ - *stalled_at_ < kTogether) return;
  stalled_at_ = now_;
  orders_.emplace_back(Stalled{++stalls_, std::move(fences)});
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

}  // namespace standfast::recovery
