#pragma once

#include <functional>
#include <map>
#include <span>
#include <utility>

#include "agent/worker.hpp"
#include "recovery/entries.hpp"
#include "store/keeper.hpp"

namespace standfast::agent {

/// Ties this host's part of the store to its ranks, the ledger and the other hosts, which may ask
/// before this one knows that it is admitted. The agent's thread owns it.
class StoreDesk {
 public:
  struct Listener {
    std::function<void(HostId, const Bytes&)> send;
    std::function<void(const recovery::Entry&)> submit;
  };

  StoreDesk(HostId self, Listener listener) : listener_(std::move(listener)), keeper_(self) {}

  /// From a worker that holds a rank.
  void hear(Worker& worker, const wire::Parcel& parcel);
  void receive(HostId from, std::span<const std::byte> bytes);
  void learn(const store::News& news) { carry_out(keeper_.learn(news)); }

 private:
  void carry_out(const store::Chores& chores);

  Listener listener_;
  store::Keeper keeper_;
  /// Who last asked for each rank, so that a successor never gets its predecessor's answers.
  std::map<Rank, Worker*> clients_;
};

}  // namespace standfast::agent
