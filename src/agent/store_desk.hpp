#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <utility>
#include <variant>

#include "agent/pacer.hpp"
#include "agent/worker.hpp"
#include "recovery/entries.hpp"
#include "store/keeper.hpp"

namespace standfast::agent {

/// Ties this host's part of the store to its ranks, the ledger and the other hosts, which may ask
/// before this one knows that it is admitted. The agent's thread owns it.
class StoreDesk {
 public:
  struct Listener {
    std::function<void(HostId, Pacer::Maker)> send;
    std::function<void(const recovery::Entry&)> submit;
  };

  StoreDesk(HostId self, Listener listener) : listener_(std::move(listener)), keeper_(self) {}

  /// From a worker that holds a rank.
  void hear(Worker& worker, const wire::Parcel& parcel);
  void receive(HostId from, std::span<const std::byte> bytes);
  void learn(const store::News& news) { carry_out(keeper_.learn(news)); }

 private:
  /// What an answer to a host brings: one value, known by where its bytes lie, or all of a rank's.
  using Subject = std::pair<HostId, std::variant<const void*, Rank>>;

  void carry_out(store::Chores chores);
  void tell(store::Tell& chore);
  void post(store::Letter& letter);

  Listener listener_;
  store::Keeper keeper_;
  /// Who last asked for each rank, so that a successor never gets its predecessor's answers.
  std::map<Rank, Worker*> clients_;
  /// Answers that wait for their turn. Later ones on the same subject join them.
  std::map<Subject, std::weak_ptr<store::Note>> waiting_;
};

}  // namespace standfast::agent
