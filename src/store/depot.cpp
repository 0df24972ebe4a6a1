#include "store/depot.hpp"

#include "base/try.hpp"

namespace standfast::store {

void Depot::seat(const Seated& seated) {
  Owner& owner = owners_[seated.rank];
  if (owner.tenure != seated.seat.tenure) {
    owner = {.tenure = seated.seat.tenure, .watches = std::move(owner.watches)};
    serve_all(owner);
  }
  if (!seated.seat.host_lost) return;
  for (auto& [rank, each] : owners_)
    std::erase_if(each.watches, [&](const Watch& watch) { return watch.from == seated.seat.host; });
}

Status Depot::commit(Rank rank, Items items) {
  if (items.empty()) return {};
  Owner& owner = owners_[rank];
  for (auto& [key, item] : items) item.edition = successor(owner.edition);
  SF_TRY(owner.shelf.merge(std::move(items)));
  owner.edition = successor(owner.edition);
  serve_all(owner);
  return {};
}

void Depot::fetch(HostId from, const Fetch& fetch) {
  Owner& owner = owners_[fetch.owner];
  Watch watch{from, fetch};
  if (!serve(owner, watch)) owner.watches.push_back(std::move(watch));
}

void Depot::withdraw(HostId from, Ticket ticket) {
  for (auto& [rank, owner] : owners_) {
    std::erase_if(owner.watches, [&](const Watch& watch) {
      return watch.from == from && watch.fetch.ticket == ticket;
    });
  }
}

/// It follows a fence that the holder reached on this host, so it is never ahead.
void Depot::collect(HostId from, const Collect& collect) {
  const Owner& owner = owners_[collect.owner];
  if (owner.tenure != collect.tenure) return;
  Collected collected{collect.owner, owner.tenure, owner.edition, {}};
  for (const auto& [key, item] : owner.shelf.items()) {
    if (item.edition > collect.since) collected.items.emplace(key, shown_to(from, item));
  }
  letters_.push_back({from, std::move(collected)});
}

bool Depot::serve(const Owner& owner, Watch& watch) {
  // A host that is behind asks again when it learns of the new holder.
  if (watch.fetch.tenure != owner.tenure) return watch.fetch.tenure < owner.tenure;
  const Item* item = owner.shelf.find(watch.fetch.key);
  if (item != nullptr) {
    letters_.push_back({watch.from, Fetched{watch.fetch.ticket, shown_to(watch.from, *item)}});
  } else if (!std::exchange(watch.told, true)) {
    letters_.push_back({watch.from, Fetched{watch.fetch.ticket, std::nullopt}});
  }
  return item != nullptr;
}

void Depot::serve_all(Owner& owner) {
  for (Watch& watch : std::exchange(owner.watches, {})) {
    if (!serve(owner, watch)) owner.watches.push_back(std::move(watch));
  }
}

/// Of a local value, other hosts learn only that it is there.
Item Depot::shown_to(HostId host, const Item& item) const {
  return item.scope == KeyScope::local && host != self_ ? Item{KeyScope::local} : item;
}

}  // namespace standfast::store
