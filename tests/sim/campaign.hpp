#pragma once

#include <cstdint>
#include <map>
#include <utility>

#include "sim/cluster.hpp"
#include "sim/training.hpp"

namespace standfast::sim {

/// The protected loop on several hosts, with a scheduler that replaces those that are lost.
class Campaign : public Trainer {
 public:
  static constexpr std::uint64_t kSteps = 5;

  explicit Campaign(Plan plan) : Trainer(kSteps), cluster(std::move(plan), program()) {}

  /// Starts the first hosts, and runs until the loop is open.
  void open(std::size_t standbys);
  /// From now on the first host is started again if it ends, and a standby for ranks without one.
  void keep_hosts_coming();
  /// Whether every rank has the bits of a run without faults.
  [[nodiscard]] bool has_right_bits() const;
  /// Whether those that have a result do.
  [[nodiscard]] bool has_no_wrong_bits() const;

  Cluster cluster;

 private:
  [[nodiscard]] const std::map<int, Model>& expected() const;
};

}  // namespace standfast::sim
