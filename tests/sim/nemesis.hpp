#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "sim/campaign.hpp"

namespace standfast::sim {

/// Draws faults, and works out from each what the job is still bound to do.
class Nemesis {
 public:
  /// Unless it is `reckless`, it holds back a fault that the job need not survive.
  Nemesis(Campaign& campaign, bool reckless)
      : campaign_(campaign), cluster_(campaign.cluster), reckless_(reckless) {}

  /// Starts hosts in any order, kills some while they wait, and strikes until the job has ended.
  void play();
  /// What the job did that it must not, or failed to do.
  [[nodiscard]] std::vector<std::string> judge() const;

  [[nodiscard]] bool survivable() const { return quorate_ && recoverable_; }
  std::vector<std::string> story;  ///< The faults so far.

 private:
  using Hosts = std::set<HostId>;

  std::uint64_t draw(std::uint64_t bound) { return cluster_.random()() % bound; }
  Duration draw_length();
  void gather_hosts();
  void strike();
  void strike_rank();
  void strike_host(Host& victim);
  void partition(Host& victim, Host& other);
  void cut_pair(Host& one, Host& other);
  void black_out();
  void tell(const std::string& fault);

  /// Whether to go on with a fault that may cost these hosts, one of that pair, and that holder.
  bool allow(const Hosts& hosts, const std::vector<HostId>& pair = {},
             const Tenant* tenant = nullptr);
  [[nodiscard]] std::vector<Hosts> prospects() const;
  [[nodiscard]] bool keeps_quorum(const Hosts& lost) const;
  [[nodiscard]] bool keeps_state(const Hosts& lost, const Tenant* victim) const;
  [[nodiscard]] bool is_innocent(HostId host) const;
  void judge_hosts(std::vector<std::string>& findings) const;

  Campaign& campaign_;
  Cluster& cluster_;
  bool reckless_;
  bool quorate_ = true;      ///< The hosts that no fault has touched have always had a quorum.
  bool recoverable_ = true;  ///< And all state.
  bool spent_ = false;
  Hosts struck_;
  std::vector<std::vector<HostId>> pairs_;  ///< One of each may have to go.
  Hosts never_in_;                          ///< Killed while they waited.
};

}  // namespace standfast::sim
