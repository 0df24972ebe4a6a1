#include "recovery/placement.hpp"

#include <algorithm>
#include <utility>

namespace standfast::recovery {
namespace {

using membership::Applicant;

constexpr std::size_t kFewestVoters = 3;

HostId id_of(const Applicant& applicant) { return applicant.host.id; }

}  // namespace

Placement::Placement(std::vector<Applicant> hosts)
    : hosts_(std::move(hosts)), most_hosts_(hosts_.size()) {
  for (const Applicant& host : hosts_) {
    for (std::uint32_t berth = 0; berth < host.ranks.size(); ++berth) {
      const std::size_t rank = index_of(host.ranks[berth]);
      seats_.resize(std::max(seats_.size(), rank + 1));
      seats_[rank] = {id_of(host), berth, host.berths[berth].space, {}, buddy_for(id_of(host))};
    }
  }
}

const Applicant* Placement::find(HostId host) const {
  const auto found = std::ranges::find(hosts_, host, id_of);
  return found != hosts_.end() ? &*found : nullptr;
}

bool Placement::usable(HostId host) const {
  return find(host) != nullptr && !closing_.contains(host);
}

void Placement::add(const Applicant& host, Orders& out) {
  hosts_.push_back(host);
  most_hosts_ = std::max(most_hosts_, hosts_.size());
  fill_vacancies(out);
  find_buddies(out);
}

void Placement::remove(HostId host, Orders& out) {
  std::erase_if(hosts_, [&](const Applicant& each) { return id_of(each) == host; });
  closing_.erase(host);
  gone_.insert(host);
  for (Seat& seat : seats_) {
    if (seat.buddy == host) seat.buddy = {};
    if (seat.host == host) seat.homeless = true;
  }
  find_buddies(out);
}

void Placement::note_joined(Instant now, Rank rank, Orders& out) {
  Seat& seat = seats_[index_of(rank)];
  seat.joined = now;
  if (!std::exchange(seat.homeless, false)) return;
  if (seat.buddy == seat.host) seat.buddy = {};
  if (seat.buddy != HostId{}) out.emplace_back(Guard{{rank, seat.tenure}, seat.buddy});
  find_buddies(out);
}

void Placement::note_copied(Rank rank, HostId buddy) {
  Seat& seat = seats_[index_of(rank)];
  if (seat.buddy == buddy) seat.guarded = true;
}

void Placement::replace(Instant now, Rank rank, Orders& out) {
  Seat& seat = seats_[index_of(rank)];
  seat.tenure = successor(seat.tenure);
  seat.removed = false;
  seat.joined.reset();
  if (usable(seat.host)) {
    out.emplace_back(order_for(rank));
    return;
  }
  if (std::exchange(seat.host, {}) != HostId{}) seat.vacated = now;
  seat.homeless = true;
  fill_vacancies(out);
}

Place Placement::order_for(Rank rank) const {
  const Seat& seat = seats_[index_of(rank)];
  return {{rank, seat.tenure}, seat.host, seat.berth, seat.homeless ? seat.buddy : seat.host};
}

void Placement::fill_vacancies(Orders& out) {
  const std::vector<Rank> hopeless = orphans();
  for (const Rank rank : vacancies()) {
    if (std::ranges::count(hopeless, rank) > 0) continue;
    for (const Applicant& host : hosts_) {
      if (!move(seats_[index_of(rank)], host)) continue;
      out.emplace_back(order_for(rank));
      break;
    }
  }
}

/// It keeps its local rank, if that berth is free.
bool Placement::move(Seat& seat, const Applicant& host) const {
  if (!usable(id_of(host))) return false;
  for (std::size_t tried = 0; tried < host.berths.size(); ++tried) {
    const auto berth = static_cast<std::uint32_t>((seat.berth + tried) % host.berths.size());
    const auto lies_there = [&](const Seat& s) {
      return s.host == id_of(host) && s.berth == berth;
    };
    if (host.berths[berth].space != seat.space || std::ranges::any_of(seats_, lies_there)) continue;
    seat.host = id_of(host);
    seat.berth = berth;
    return true;
  }
  return false;
}

/// The next host in order: on another machine, if there is one.
HostId Placement::buddy_for(HostId host) const {
  const std::size_t own = std::ranges::find(hosts_, host, id_of) - hosts_.begin();
  HostId neighbour{};
  for (std::size_t hop = 1; hop < hosts_.size(); ++hop) {
    const Applicant& next = hosts_[(own + hop) % hosts_.size()];
    if (closing_.contains(id_of(next))) continue;
    if (next.host.name != hosts_[own].host.name) return id_of(next);
    if (neighbour == HostId{}) neighbour = id_of(next);
  }
  return neighbour;
}

/// A buddy is kept for as long as it lives, since a new one starts with nothing.
void Placement::find_buddies(Orders& out) {
  for (std::size_t rank = 0; rank < seats_.size(); ++rank) {
    Seat& seat = seats_[rank];
    if (seat.buddy != HostId{} || seat.homeless) continue;
    seat.buddy = buddy_for(seat.host);
    seat.guarded = false;
    out.emplace_back(Guard{{rank_at(rank), seat.tenure}, seat.buddy});
  }
}

Orders Placement::briefing(HostId host) const {
  Orders orders;
  for (std::size_t rank = 0; rank < seats_.size(); ++rank) {
    const Seat& seat = seats_[rank];
    const bool hands_over = seat.homeless && seat.buddy == host && usable(seat.host);
    if (seat.removed || (seat.host != host && !hands_over)) continue;
    orders.emplace_back(order_for(rank_at(rank)));
    if (!seat.homeless) orders.emplace_back(Guard{{rank_at(rank), seat.tenure}, seat.buddy});
  }
  return orders;
}

std::vector<Rank> Placement::vacancies() const {
  std::vector<Rank> ranks;
  for (std::size_t rank = 0; rank < seats_.size(); ++rank) {
    if (seats_[rank].host == HostId{} && !seats_[rank].removed) ranks.push_back(rank_at(rank));
  }
  return ranks;
}

std::vector<Rank> Placement::orphans() const {
  std::vector<Rank> ranks;
  for (std::size_t rank = 0; rank < seats_.size(); ++rank) {
    const Seat& seat = seats_[rank];
    if (seat.homeless && !seat.removed && (seat.buddy == HostId{} || !seat.guarded))
      ranks.push_back(rank_at(rank));
  }
  return ranks;
}

membership::Roll Placement::roll() const {
  std::set<HostId> holders;
  for (const Seat& seat : seats_) holders.insert(seat.host);
  std::erase_if(holders, [&](HostId host) { return find(host) == nullptr; });
  std::size_t room = kFewestVoters - std::min(kFewestVoters, holders.size());
  membership::Roll roll;
  for (const Applicant& host : hosts_) {
    roll.hosts.push_back(id_of(host));
    const bool holds = holders.contains(id_of(host));
    if (holds || room > 0) roll.voters.push_back(id_of(host));
    if (!holds && room > 0) --room;
  }
  return roll;
}

/// Hosts are in the order of their lowest ranks, so one that takes another's ranks takes its index.
wire::Layout Placement::layout() const {
  wire::Layout layout;
  for (const Seat& seat : seats_) {
    const Applicant* host = find(seat.host);
    auto known = std::ranges::find(layout.hosts, seat.host, &wire::Host::id);
    if (known == layout.hosts.end())
      known = layout.hosts.insert(known, host != nullptr ? host->host : wire::Host{seat.host});
    layout.sites.push_back(
        {static_cast<std::uint32_t>(known - layout.hosts.begin()), seat.berth, seat.space,
         host != nullptr ? host->berths[seat.berth].port : std::uint16_t{0}, seat.tenure});
  }
  return layout;
}

}  // namespace standfast::recovery
