#include "recovery/placement.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

namespace standfast::recovery {
namespace {

using membership::Applicant;

constexpr std::size_t kFewestVoters = 3;

HostId id_of(const Applicant& applicant) { return applicant.host.id; }

}  // namespace

Placement::Placement(std::vector<Applicant> hosts)
    : hosts_(std::move(hosts)),
      most_hosts_(hosts_.size()),
      checkpoints_(!hosts_.front().terms.routine.checkpoint_dir.empty()) {
  index_hosts();
  for (const Applicant& host : hosts_) {
    const HostId buddy = buddy_for(id_of(host));
    for (std::uint32_t berth = 0; berth < host.ranks.size(); ++berth) {
      const std::size_t rank = index_of(host.ranks[berth]);
      seats_.resize(std::max(seats_.size(), rank + 1));
      seats_[rank] = {id_of(host), berth, host.berths[berth].space, {}, buddy};
    }
  }
}

void Placement::index_hosts() {
  places_.clear();
  for (std::size_t place = 0; place < hosts_.size(); ++place)
    places_.emplace(id_of(hosts_[place]), place);
  choose_adviser();
  stuck_ = false;
}

void Placement::choose_adviser() {
  const auto first = std::ranges::find_if(
      hosts_, [&](const Applicant& host) { return host.orchestrated && usable(id_of(host)); });
  adviser_ = first != hosts_.end() ? id_of(*first) : HostId{};
}

void Placement::index_seat(Rank rank) {
  if (seat(rank).vacant()) {
    vacant_.insert(rank);
  } else {
    vacant_.erase(rank);
  }
  stuck_ = false;
}

const Applicant* Placement::find(HostId host) const {
  const auto found = places_.find(host);
  return found != places_.end() ? &hosts_[found->second] : nullptr;
}

bool Placement::usable(HostId host) const {
  return find(host) != nullptr && !draining_.contains(host) && !closing_.contains(host);
}

void Placement::add(const Applicant& host, Orders& out) {
  hosts_.push_back(host);
  index_hosts();
  most_hosts_ = std::max(most_hosts_, hosts_.size());
  fill_vacancies(out);
  find_buddies(out);
}

void Placement::drain(HostId host) {
  draining_.insert(host);
  if (host == adviser_) choose_adviser();
}

void Placement::close(HostId host) {
  closing_.insert(host);
  if (host == adviser_) choose_adviser();
}

void Placement::remove(HostId host, Orders& out) {
  std::erase_if(hosts_, [&](const Applicant& each) { return id_of(each) == host; });
  draining_.erase(host);
  closing_.erase(host);
  gone_.insert(host);
  index_hosts();
  for (Seat& seat : seats_) seat.lose(host);
  find_buddies(out);
}

void Placement::note_joined(Instant now, Rank rank, Orders& out) {
  Seat& seat = seats_[index_of(rank)];
  seat.joined = now;
  if (!std::exchange(seat.homeless, false)) return;
  seat.former = seat.source = {};
  index_seat(rank);
  if (seat.buddy == seat.host) seat.buddy = {};
  if (seat.buddy != HostId{}) out.emplace_back(Guard{{rank, seat.tenure}, seat.buddy, seat.host});
  find_buddies(out);
}

void Placement::note_copied(HostId from, Rank rank, HostId buddy) {
  Seat& seat = seats_[index_of(rank)];
  if (seat.guardian() != from || seat.buddy != buddy) return;
  seat.guarded = true;
  index_seat(rank);
}

void Placement::note_removed(Rank rank) {
  seats_[index_of(rank)].removed = true;
  index_seat(rank);
}

void Placement::earmark(std::span<const Rank> ranks) {
  for (const Rank rank : ranks) seats_[index_of(rank)].moving = true;
}

void Placement::forget_earmarks() {
  for (Seat& seat : seats_) seat.moving = false;
}

void Placement::replace(Instant now, Rank rank, Orders& out) {
  Seat& seat = seats_[index_of(rank)];
  seat.tenure = successor(seat.tenure);
  seat.removed = false;
  seat.joined.reset();
  const bool was_absent = std::exchange(seat.absent, false);
  const bool moving = std::exchange(seat.moving, false) || draining_.contains(seat.host);
  if (find(seat.host) != nullptr && !closing_.contains(seat.host) && !orphaned(rank)) {
    const std::optional<Spot> other = moving ? spot_for(seat, occupied()) : std::nullopt;
    place(rank, other.value_or(Spot{seat.host, seat.berth}), out);
    return;
  }
  if (was_absent || seat.host != HostId{}) seat.vacated = now;
  seat.leave_host();
  index_seat(rank);
  fill_vacancies(out);
}

void Placement::drop(Rank rank, Orders& out) {
  Seat& seat = seats_[index_of(rank)];
  seat.leave_host();
  seat.removed = seat.absent = true;
  seat.moving = false;
  if (!seat.guarded) seat.buddy = {};
  seat.promote_buddy();
  // Both may be draining, so the copy goes to a host that stays.
  if (!usable(seat.buddy)) seat.buddy = {};
  index_seat(rank);
  find_buddies(out);
}

void Placement::place(Rank rank, Spot spot, Orders& out) {
  Seat& seat = seats_[index_of(rank)];
  if (spot.first != seat.host) seat.leave_host();
  std::tie(seat.host, seat.berth) = spot;
  if (seat.homeless) seat.source = seat.host == seat.former ? seat.former : seat.keeper();
  index_seat(rank);
  out.emplace_back(order_for(rank));
}

Place Placement::order_for(Rank rank) const {
  const Seat& seat = seats_[index_of(rank)];
  return {{rank, seat.tenure}, seat.host, seat.berth, seat.homeless ? seat.source : seat.host};
}

void Placement::fill_vacancies(Orders& out) {
  if (vacant_.empty() || stuck_) return;
  std::set<Spot> taken = occupied();
  for (const Rank rank : vacancies()) {
    const std::optional<Spot> spot = orphaned(rank) ? std::nullopt : spot_for(seat(rank), taken);
    if (spot) place(rank, *taken.insert(*spot).first, out);
  }
  stuck_ = true;
}

std::set<Placement::Spot> Placement::occupied() const {
  std::set<Spot> spots;
  for (const Seat& seat : seats_) spots.emplace(seat.host, seat.berth);
  return spots;
}

/// On another host than its own. It keeps its local rank, if that berth is free.
std::optional<Placement::Spot> Placement::spot_for(const Seat& seat,
                                                   const std::set<Spot>& taken) const {
  for (const Applicant& host : hosts_) {
    if (id_of(host) == seat.host || !usable(id_of(host))) continue;
    for (std::size_t tried = 0; tried < host.berths.size(); ++tried) {
      const Spot spot{id_of(host),
                      static_cast<std::uint32_t>((seat.berth + tried) % host.berths.size())};
      if (host.berths[spot.second].space == seat.space && !taken.contains(spot)) return spot;
    }
  }
  return std::nullopt;
}

bool Placement::has_room(std::span<const Rank> ranks) const {
  std::set<Spot> taken = occupied();
  const auto claim = [&](Rank rank) {
    const std::optional<Spot> spot = spot_for(seat(rank), taken);
    return spot && taken.insert(*spot).second;
  };
  const auto is_due = [&](const Seat& s) {
    return s.moving || (!s.absent && find(s.host) == nullptr);
  };
  for (const Rank rank : where(is_due)) {
    if (std::ranges::count(ranks, rank) == 0) claim(rank);
  }
  return std::ranges::all_of(ranks, claim);
}

bool Placement::needs(HostId host) const {
  return std::ranges::any_of(seats_, [&](const Seat& seat) {
    if (!seat.homeless) return false;
    if (seat.absent) return seat.former == host && seat.buddy != HostId{} && !seat.guarded;
    return (find(seat.host) != nullptr ? seat.source : seat.keeper()) == host;
  });
}

/// The next host in order: on another machine, if there is one.
HostId Placement::buddy_for(HostId host) const {
  const std::size_t own = places_.at(host);
  HostId neighbour{};
  for (std::size_t hop = 1; hop < hosts_.size(); ++hop) {
    const Applicant& next = hosts_[(own + hop) % hosts_.size()];
    if (!usable(id_of(next))) continue;
    if (next.host.name != hosts_[own].host.name) return id_of(next);
    if (neighbour == HostId{}) neighbour = id_of(next);
  }
  return neighbour;
}

/// A buddy is kept for as long as it lives, since a new one starts with nothing.
void Placement::find_buddies(Orders& out) {
  for (std::size_t rank = 0; rank < seats_.size(); ++rank) {
    Seat& seat = seats_[rank];
    if (seat.buddy != HostId{} || seat.guardian() == HostId{}) continue;
    seat.buddy = buddy_for(seat.guardian());
    seat.guarded = false;
    out.emplace_back(Guard{{rank_at(rank), seat.tenure}, seat.buddy, seat.guardian()});
  }
}

Orders Placement::briefing(HostId host) const {
  Orders orders;
  for (std::size_t rank = 0; rank < seats_.size(); ++rank) {
    const Seat& seat = seats_[rank];
    const bool hands_over = seat.homeless && seat.source == host && find(seat.host) != nullptr;
    if (seat.removed || (seat.host != host && !hands_over)) continue;
    orders.emplace_back(order_for(rank_at(rank)));
    if (!seat.homeless) orders.emplace_back(Guard{{rank_at(rank), seat.tenure}, seat.buddy, host});
  }
  return orders;
}

std::vector<Rank> Placement::ranks_on(HostId host) const {
  return where([&](const Seat& seat) { return seat.host == host; });
}

bool Placement::orphaned(Rank rank) const {
  return !checkpoints_ && seat(rank).keeper() == HostId{};
}

membership::Roll Placement::roll() const {
  std::set<HostId> holders;
  for (const Seat& seat : seats_) holders.insert(seat.host);
  std::erase_if(holders, [&](HostId host) { return find(host) == nullptr; });
  std::size_t room = kFewestVoters - std::min(kFewestVoters, holders.size());
  membership::Roll roll;
  for (const Applicant& host : hosts_) {
    roll.hosts.insert(id_of(host));
    const bool holds = holders.contains(id_of(host));
    if (holds || room > 0) roll.voters.push_back(id_of(host));
    if (!holds && room > 0) --room;
  }
  return roll;
}

/// Hosts are in the order of their lowest ranks, so one that takes another's ranks takes its index.
wire::Layout Placement::layout() const {
  wire::Layout layout;
  std::map<HostId, std::uint32_t> indices;
  for (const Seat& seat : seats_) {
    const Applicant* host = find(seat.host);
    const auto [known, first] =
        indices.try_emplace(seat.host, static_cast<std::uint32_t>(layout.hosts.size()));
    if (first) layout.hosts.push_back(host != nullptr ? host->host : wire::Host{seat.host});
    layout.sites.push_back({known->second, seat.berth, seat.space,
                            host != nullptr ? host->berths[seat.berth].port : std::uint16_t{0},
                            seat.tenure});
  }
  return layout;
}

}  // namespace standfast::recovery
