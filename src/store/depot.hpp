#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "store/messages.hpp"
#include "store/shelf.hpp"

namespace standfast::store {

/// The owners' side of one host: what its ranks have committed, and the fetches that wait for more.
/// A fetch names the holder that it wants, since its host may be ahead of this one or behind.
class Depot {
 public:
  explicit Depot(HostId self) : self_(self) {}

  void seat(const Seated& seated);
  Status commit(Rank rank, Items items);
  [[nodiscard]] Edition edition(Rank rank) { return owners_[rank].edition; }

  void fetch(HostId from, const Fetch& fetch);
  void withdraw(HostId from, const Fetch& fetch);
  void collect(HostId from, const Collect& collect);

  /// The answers that have become due, those to this host included.
  std::vector<Letter> take() { return std::exchange(letters_, {}); }

 private:
  struct Watch {
    Tenure tenure{};
    bool told = false;  ///< That the key is missing so far.
  };
  using Watcher = std::pair<HostId, Ticket>;
  using Watches = std::map<Watcher, Watch>;

  struct Owner {
    Tenure tenure{};
    Edition edition{};
    Shelf shelf{};
    std::map<std::string, Watches> watches{};  ///< By key.
  };

  /// Returns whether the watch is over.
  bool serve(const Owner& owner, const std::string& key, const Watcher& watcher, Watch& watch);
  void serve(Owner& owner, const std::string& key);
  static std::vector<std::string> watched(const Owner& owner);
  [[nodiscard]] Item shown_to(HostId host, const Item& item) const;

  HostId self_;
  std::map<Rank, Owner> owners_;
  std::set<HostId> lost_;
  std::vector<Letter> letters_;
};

}  // namespace standfast::store
