#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <span>
#include <string>

#include "agent/worker.hpp"
#include "insight/sight.hpp"
#include "recovery/ledger.hpp"

namespace standfast::agent {

/// Looks at this host's ranks through their lifelines. The agent's thread owns it.
class Inspector {
 public:
  using Done = std::function<void(const insight::HostSight&)>;

  /// A rank that has not given its stack by then is left without.
  static constexpr Duration kStackPatience = std::chrono::milliseconds(700);

  Inspector(HostId self, const std::map<Rank, Worker*>& holders, const recovery::Ledger& ledger,
            os::EventLoop& loop, std::function<std::size_t()> spares)
      : self_(self), holders_(holders), ledger_(ledger), loop_(loop), spares_(std::move(spares)) {}

  /// Once every beat.
  void tick(Instant now);

  /// As things stand now, with no stacks. Ranks have yet to hear that the `missed` fences are over.
  [[nodiscard]] insight::HostSight glance(insight::Detail detail,
                                          std::span<const store::Decision> missed = {}) const;
  /// Adds the stacks to a glance. It may call `done` at once.
  void add_stacks(insight::HostSight sight, Done done);
  void hear(const Worker& worker, const wire::Stack& stack);

 private:
  /// What the last tick saw of a worker.
  struct Trail {
    std::uint64_t operations = 0;
    Instant active;  ///< When that last changed.
    Duration useful{};
  };
  struct Gathering {
    insight::HostSight sight;
    Done done;
  };

  [[nodiscard]] insight::RankSight look_at(const Worker& worker) const;
  void add_operations(const Worker& worker, insight::RankSight& sight,
                      insight::Groups& groups) const;
  void finish(std::uint64_t id);

  HostId self_;
  const std::map<Rank, Worker*>& holders_;
  const recovery::Ledger& ledger_;
  os::EventLoop& loop_;
  std::function<std::size_t()> spares_;

  Instant now_;
  std::map<WorkerId, Trail> trails_;
  insight::Yield yield_;
  Duration in_step_{};  ///< It joins the yield when it is known whether it was useful.

  std::set<WorkerId> asked_;  ///< They owe a stack.
  std::map<std::uint64_t, Gathering> gatherings_;
  std::uint64_t begun_ = 0;
};

}  // namespace standfast::agent
