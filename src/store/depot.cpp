#include "store/depot.hpp"

#include "base/try.hpp"

namespace standfast::store {

void Depot::seat(const Seated& seated) {
  Owner& owner = owners_[seated.rank];
  if (owner.tenure != seated.seat.tenure) {
    owner = {.tenure = seated.seat.tenure, .watches = std::move(owner.watches)};
    for (const std::string& key : watched(owner)) serve(owner, key);
  }
  if (!seated.seat.host_lost || !lost_.insert(seated.seat.host).second) return;
  for (auto& [rank, each] : owners_) {
    for (auto& [key, watches] : each.watches)
      std::erase_if(watches, [&](const auto& watch) { return lost_.contains(watch.first.first); });
    std::erase_if(each.watches, [](const auto& entry) { return entry.second.empty(); });
  }
}

Status Depot::commit(Rank rank, Items items) {
  if (items.empty()) return {};
  Owner& owner = owners_[rank];
  std::vector<std::string> keys;
  for (auto& [key, item] : items) {
    item.edition = successor(owner.edition);
    if (owner.watches.contains(key)) keys.push_back(key);
  }
  SF_TRY(owner.shelf.merge(std::move(items)));
  owner.edition = successor(owner.edition);
  for (const std::string& key : keys) serve(owner, key);
  return {};
}

void Depot::fetch(HostId from, const Fetch& fetch) {
  Owner& owner = owners_[fetch.owner];
  const Watcher watcher{from, fetch.ticket};
  Watch watch{fetch.tenure};
  if (!lost_.contains(from) && !serve(owner, fetch.key, watcher, watch))
    owner.watches[fetch.key].emplace(watcher, watch);
}

void Depot::withdraw(HostId from, const Fetch& fetch) {
  std::map<std::string, Watches>& watches = owners_[fetch.owner].watches;
  watches[fetch.key].erase({from, fetch.ticket});
  if (watches[fetch.key].empty()) watches.erase(fetch.key);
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

bool Depot::serve(const Owner& owner, const std::string& key, const Watcher& watcher,
                  Watch& watch) {
  // A host that is behind asks again when it learns of the new holder.
  if (watch.tenure != owner.tenure) return watch.tenure < owner.tenure;
  const auto& [host, ticket] = watcher;
  const Item* item = owner.shelf.find(key);
  if (item != nullptr) {
    letters_.push_back({host, Fetched{{ticket}, shown_to(host, *item)}});
  } else if (!std::exchange(watch.told, true)) {
    letters_.push_back({host, Fetched{{ticket}, std::nullopt}});
  }
  return item != nullptr;
}

void Depot::serve(Owner& owner, const std::string& key) {
  const auto node = owner.watches.extract(key);
  for (auto& [watcher, watch] : node.mapped()) {
    if (!serve(owner, key, watcher, watch)) owner.watches[key].emplace(watcher, watch);
  }
}

std::vector<std::string> Depot::watched(const Owner& owner) {
  std::vector<std::string> keys;
  keys.reserve(owner.watches.size());
  for (const auto& [key, watches] : owner.watches) keys.push_back(key);
  return keys;
}

/// Of a local value, other hosts learn only that it is there.
Item Depot::shown_to(HostId host, const Item& item) const {
  return item.scope == KeyScope::local && host != self_ ? Item{KeyScope::local} : item;
}

}  // namespace standfast::store
