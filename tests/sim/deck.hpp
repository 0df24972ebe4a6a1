#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "agent/vaults.hpp"
#include "recovery/ledger.hpp"
#include "sim/stage.hpp"

namespace standfast::sim {

class Cluster;
class Host;

/// A link's watch on frames that do not get across.
class Stall {
 public:
  /// Once every beat. True each time that they have waited for a link's patience.
  bool lasts(bool stuck) {
    waited_ = stuck ? waited_ + kBeat : Duration();
    if (waited_ < recovery::Ledger::link_patience(kHeartbeatTimeout)) return false;
    waited_ = {};
    return true;
  }

 private:
  Duration waited_{};
};

/// The group of all ranks in one view.
struct World {
  struct Member {
    Host* host = nullptr;
    Tenure tenure{};
    Process* process = nullptr;  ///< Once its host has learnt of the view.
  };

  GroupId id{};
  Network network;
  std::vector<Member> members{};  ///< By rank, with no host for one that is absent.
};

/// One holder of a rank.
struct Tenant {
  enum class Life : std::uint8_t { starting, waiting, running, frozen, dead, lost, reaped };

  recovery::entry::Who who;
  int pid = 0;
  Host* host = nullptr;
  bool needs_vault = false;  ///< From another host.
  Life life = Life::starting;
  bool retired = false;
  bool good = false;  ///< It is sure to hold the replicated state.
  std::unique_ptr<Process> process{};
  World* world = nullptr;
  std::uint64_t beats = 0;
  membership::Detector detector{kHeartbeatTimeout};
  std::map<Rank, Stall> stalls{};
};

/// The ranks of one simulated host, treated as agent::Deck treats real ones.
class Deck {
 public:
  Deck(Cluster& cluster, Host& host) : cluster_(cluster), host_(host) {}

  void act(const recovery::Order& order);
  void gather();
  void tick();

  void kill(Tenant& tenant);
  void kill_all();
  [[nodiscard]] bool deserted() const;

 private:
  [[nodiscard]] Tenant* holder(Rank rank) const;
  [[nodiscard]] bool passes(const Tenant& tenant, const Network::Link& link) const;
  void offer_reports(Tenant& tenant);
  void hear(Tenant& tenant);
  void end(Tenant& tenant);
  void watch_links(Tenant& tenant);
  void execute();
  static transport::Board enter(Tenant& tenant, World& world);

  void apply(const recovery::Place& order);
  void apply(const recovery::Guard& order);
  void apply(const recovery::Greet& order);
  void apply(const recovery::Inquire& order);
  void apply(const recovery::Send& order);
  void apply(const recovery::Remove& order);
  void apply(const recovery::Dismiss& order);
  void apply(const recovery::Drop& order) { holders_.erase(order.rank); }
  void apply(const recovery::Install& order);
  void apply(const recovery::Execute& order);
  void apply(const auto& /*other*/) {}

  Cluster& cluster_;
  Host& host_;
  std::vector<Tenant*> tenants_;  ///< Past ones too.
  std::map<Rank, Tenant*> holders_;
  std::deque<recovery::Execute> commands_;
};

}  // namespace standfast::sim
