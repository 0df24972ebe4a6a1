#include "store/keeper.hpp"

#include <algorithm>
#include <string>
#include <utility>

#include "base/overloaded.hpp"

namespace standfast::store {
namespace {

wire::Failure not_found(std::string text) { return {ErrorKind::not_found, std::move(text), {}}; }

/// Why a key that a lost holder did not commit will never come.
wire::Failure never_committed(const Seat& seat) {
  return seat.clean ? not_found(seat.loss->text + " without committing it") : *seat.loss;
}

}  // namespace

Chores Keeper::hear(Rank rank, Request request) {
  const Client client{rank, request.id, request.replaying};
  const auto commit = [&](Commit& body) {
    const Status status = depot_.commit(rank, std::move(body.items));
    tell(client, status.ok() ? Answer{} : Answer{.failure = wire::to_failure(status.error())});
  };
  std::visit(Overloaded{commit, [&](Forget& /*body*/) { forget(client); },
                        [&](Fence& body) { start_fence(client, std::move(body)); },
                        [&](Get& body) { read(client, body); }},
             request.body);
  return finish();
}

Chores Keeper::hear(HostId from, Note note) {
  receive(from, std::move(note));
  return finish();
}

Chores Keeper::learn(const News& news) {
  const auto veto = [&](const Veto& event) {
    veto_ = event.cause;
    if (!veto_) return;
    for (const Reading& r :
         withdraw_all([](const Reading& each) { return !each.client.replaying; }))
      tell(r.client, {.failure = veto_});
    finish_collecting();
  };
  std::visit(Overloaded{veto, [&](const Seated& event) { seat(event); },
                        [&](const Decision& event) { decide(event); }},
             news);
  return finish();
}

void Keeper::seat(const Seated& seated) {
  Owner& owner = owners_[seated.rank];
  if (owner.seat.tenure != seated.seat.tenure) owner = {.seat = owner.seat};
  if (seated.seat.loss) {
    withdraw_all([&](const Reading& reading) { return reading.client.rank == seated.rank; });
    std::erase_if(fencings_, [&](const auto& f) { return f.second.client.rank == seated.rank; });
  }
  // Its readers start again. An answer that is on its way may be from an earlier holder, and only
  // one to a later question can say that a lost holder never committed the key.
  owner.seat.host_lost = owner.seat.host_lost || seated.seat.host_lost;
  const std::vector<Reading> readers =
      withdraw_all([&](const Reading& reading) { return reading.get.owner == seated.rank; });
  owner.seat = seated.seat;
  depot_.seat(seated);
  for (const Reading& reading : readers) read(reading.client, reading.get);
  finish_collecting();
}

void Keeper::start_fence(const Client& client, Fence fence) {
  const Ticket ticket{client.rank, client.id, ++attempts_};
  fencings_.emplace(ticket, Fencing{client, fence.collect});
  chores_.emplace_back(Arrival{client.rank, ticket, std::move(fence.members), fence.timeout,
                               depot_.edition(client.rank), client.replaying});
}

void Keeper::decide(const Decision& decision) {
  if (!decision.failure) {
    const bool attended = std::ranges::any_of(decision.guests, [&](const Guest& guest) {
      return owners_[guest.rank].seat.host == self_;
    });
    for (const Guest& guest : decision.guests) {
      Owner& owner = owners_[guest.rank];
      owner.fenced = std::max(owner.fenced, guest.edition);
      if (attended) owner.promised = std::max(owner.promised, guest.edition);
    }
  }
  for (const Guest& guest : decision.guests) {
    const auto found = fencings_.find(guest.ticket);
    if (found == fencings_.end()) continue;
    Fencing& fencing = found->second;
    if (decision.failure || !fencing.collect) {
      tell(fencing.client, {.failure = decision.failure});
      fencings_.erase(found);
      continue;
    }
    // The fence has passed for all, so it does here too even if the values never come.
    tell(fencing.client, {.provisional = true});
    fencing.lacking = decision.guests;
    for (const Guest& member : decision.guests) collect(member);
    finish_collecting();
  }
}

void Keeper::collect(const Guest& guest) {
  Owner& owner = owners_[guest.rank];
  if (owner.seat.host == self_ || owner.seat.host_lost || owner.asked >= guest.edition) return;
  owner.asked = guest.edition;
  send(owner.seat.host, Collect{guest.rank, owner.seat.tenure, owner.copied});
}

void Keeper::take_copy(Collected collected) {
  Owner& owner = owners_[collected.owner];
  if (owner.seat.tenure != collected.tenure) return;
  if (owner.copy.merge(std::move(collected.items)).ok()) owner.copied = collected.edition;
  finish_collecting();
}

void Keeper::finish_collecting() {
  const auto is_in = [&](const Guest& guest) {
    const Owner& owner = owners_[guest.rank];
    return owner.seat.host == self_ || owner.seat.host_lost || owner.copied >= guest.edition;
  };
  for (auto entry = fencings_.begin(); entry != fencings_.end();) {
    std::optional<std::vector<Guest>>& lacking = entry->second.lacking;
    if (lacking) std::erase_if(*lacking, is_in);
    if (lacking && (lacking->empty() || veto_)) {
      tell(entry->second.client, {});
      entry = fencings_.erase(entry);
    } else {
      ++entry;
    }
  }
}

void Keeper::read(const Client& client, const Get& get) {
  if (!owners_.contains(get.owner)) {
    tell(client, {.failure = {{ErrorKind::invalid_argument, "the job has no such rank", {}}}});
    return;
  }
  const Owner& owner = owners_[get.owner];
  const Seat& seat = owner.seat;
  const Edition needed = seat.host_lost ? owner.promised : owner.fenced;
  const Item* copy = owner.copied >= needed ? owner.copy.find(get.key) : nullptr;
  const Ticket ticket{client.rank, client.id, ++attempts_};
  if (client.replaying && seat.loss && !seat.absent) {
    // A replacement reads from the rank's next holder, which the same repair brings.
    readings_.emplace(ticket, Reading{client, get});
    tell(client, {.failure = seat.loss, .provisional = true});
  } else if (copy != nullptr) {
    give(client, get, *copy);
  } else if (seat.host_lost) {
    const std::string cause = seat.loss ? seat.loss->text + ", and " : "";
    tell(client,
         {.failure = {
              {ErrorKind::peer_failed, cause + "its values went with its host", {get.owner}}}});
  } else {
    readings_.emplace(ticket, Reading{client, get, seat.host, seat.tenure});
    send(seat.host, Fetch{ticket, get.owner, seat.tenure, get.key});
  }
}

void Keeper::take_item(Ticket ticket, const std::optional<Item>& item) {
  const auto found = readings_.find(ticket);
  if (found == readings_.end()) return;
  const Reading& reading = found->second;
  const Seat& seat = owners_[reading.get.owner].seat;
  if (item) {
    give(reading.client, reading.get, *item);
    readings_.erase(found);
  } else if (seat.loss || (veto_ && !reading.client.replaying)) {
    tell(reading.client, {.failure = veto_ ? *veto_ : never_committed(seat)});
    withdraw(ticket);
  } else {
    tell(reading.client, {.failure = not_found("it was not committed"), .provisional = true});
  }
}

Keeper::Reading Keeper::withdraw(Ticket ticket) {
  Reading reading = std::move(readings_.extract(ticket).mapped());
  const Get& get = reading.get;
  if (reading.asked && !owners_[get.owner].seat.host_lost)
    send(*reading.asked, Withdraw{{ticket, get.owner, reading.tenure, get.key}});
  return reading;
}

std::vector<Keeper::Reading> Keeper::withdraw_all(
    const std::function<bool(const Reading&)>& chosen) {
  std::vector<Reading> ended;
  for (auto next = readings_.begin(); next != readings_.end();) {
    const auto& [ticket, reading] = *next++;
    if (chosen(reading)) ended.push_back(withdraw(ticket));
  }
  return ended;
}

void Keeper::forget(const Client& client) {
  const Ticket first{client.rank, client.id};
  const Ticket beyond{client.rank, client.id, attempts_ + 1};
  fencings_.erase(fencings_.lower_bound(first), fencings_.lower_bound(beyond));
  const auto found = readings_.lower_bound(first);
  if (found != readings_.end() && found->first < beyond) withdraw(found->first);
}

void Keeper::give(const Client& client, const Get& get, const Item& item) {
  const bool together = owners_[get.owner].seat.host == self_;
  if (client.rank == get.owner || item.scope != (together ? KeyScope::remote : KeyScope::local)) {
    tell(client, {.item = item});
    return;
  }
  tell(client, {.failure = not_found(
                    together ? "it was put with remote scope, and this rank is on the same host"
                             : "it was put with local scope, and this rank is on another host")});
}

void Keeper::receive(HostId from, Note note) {
  std::visit(Overloaded{[&](Fetch& fetch) { depot_.fetch(from, fetch); },
                        [&](Withdraw& withdrawal) { depot_.withdraw(from, withdrawal.fetch); },
                        [&](Collect& request) { depot_.collect(from, request); },
                        [&](Fetched& fetched) {
                          for (const Ticket ticket : fetched.tickets)
                            take_item(ticket, fetched.item);
                        },
                        [&](Collected& collected) { take_copy(std::move(collected)); }},
             note);
}

void Keeper::send(HostId to, Note note) {
  if (to == self_) {
    receive(self_, std::move(note));
  } else {
    chores_.emplace_back(Letter{to, std::move(note)});
  }
}

void Keeper::tell(const Client& client, Answer answer) {
  answer.id = client.id;
  chores_.emplace_back(Tell{client.rank, std::move(answer)});
}

Chores Keeper::finish() {
  for (Letter& letter : depot_.take()) send(letter.to, std::move(letter.note));
  return std::exchange(chores_, {});
}

}  // namespace standfast::store
