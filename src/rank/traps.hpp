#pragma once

#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "wire/messages.hpp"

namespace standfast::rank {

/// The places where the agent wants to inject a fault into this rank. Any thread may call.
class Traps {
 public:
  explicit Traps(std::vector<wire::Trap> traps) : any_(!traps.empty()), traps_(std::move(traps)) {}

  /// Whether any was ever set. It takes no lock.
  [[nodiscard]] bool any() const { return any_; }

  /// Removes and returns those at `point`. Without a `step`, it is the loop's last.
  std::vector<wire::Trapped> spring(wire::Point point, std::optional<Step> step) {
    const std::scoped_lock lock(mutex_);
    // A checkpoint is written while later steps run.
    if (step && point != wire::Point::checkpoint) step_ = step;
    if (!step) step = step_;
    std::vector<wire::Trapped> sprung;
    std::erase_if(traps_, [&](const wire::Trap& trap) {
      if (trap.point != point || (trap.step && trap.step != step)) return false;
      sprung.push_back({trap.id});
      return true;
    });
    return sprung;
  }

 private:
  const bool any_;
  std::mutex mutex_;
  std::vector<wire::Trap> traps_;
  std::optional<Step> step_;
};

}  // namespace standfast::rank
