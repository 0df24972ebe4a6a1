// A job on several hosts, in one thread. A seed decides what happens next.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "sim/audit.hpp"
#include "sim/host.hpp"

namespace standfast::sim {

inline constexpr Duration kRejoinTimeout = std::chrono::seconds(45);

struct Plan {
  std::uint64_t seed = 0;
  std::uint32_t hosts = 3;   ///< That hold ranks at the start.
  std::uint32_t berths = 1;  ///< On each.
  bool lag = false;          ///< Any link may be held up for a beat, at any time.
  /// May spoil what one delegate says to another, to show that a test would notice.
  std::function<void(recovery::Talk&)> tamper{};
  wire::Routine routine{};
  std::optional<std::uint32_t> min_ranks{};
  bool orchestrated = false;  ///< Each host has an orchestrator, which the test plays.
};

/// The hosts, the links between them, and the faults of those links. It ends when all hosts that
/// were admitted have, or with the audit's first finding.
class Cluster final : public Stage {
 public:
  Cluster(Plan with, Program program);

  /// Node rank 0 holds the endpoint. With none, the host is a standby.
  Host& start(std::optional<std::uint32_t> node_rank);
  void after(Duration time, std::function<void()> action);
  /// Holds up all that `from` sends to `to`, its ranks included. Nothing is lost.
  void cut(Host& from, Host& to, Duration time);
  /// Cuts each of `side` off from all others, in both directions.
  void isolate(const std::vector<Host*>& side, Duration time);

  [[nodiscard]] Host& host(HostId id);
  /// The living host that holds the role. Null during a takeover.
  [[nodiscard]] Host* controller();
  [[nodiscard]] Host* door() const { return door_; }
  [[nodiscard]] bool protecting() const {
    return audit.ledger() != nullptr && audit.ledger()->controller().protecting();
  }

  // For the hosts:

  World& world(GroupId group, const std::vector<Rank>& ranks, const wire::Layout& layout);
  [[nodiscard]] const Program& program() const { return program_; }

  Plan plan;
  Audit audit;
  std::deque<Host> hosts;
  std::deque<Tenant> tenants;  ///< By pid, from 1.

 private:
  [[nodiscard]] bool ended() const override;
  void gather() override;
  void tick() override;
  void watch_quorum(Host& host);

  Program program_;
  Host* door_ = nullptr;
  std::map<GroupId, World> worlds_;
  std::multimap<Instant, std::function<void()>> timers_;
  std::map<HostId, Duration> adrift_;  ///< For how long each has had no way to a quorum.
};

}  // namespace standfast::sim
