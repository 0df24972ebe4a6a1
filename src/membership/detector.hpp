#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "base/time.hpp"

namespace standfast::membership {

/// How often heartbeats are sent and looked at, given the silence that counts as a fault.
constexpr Duration beat_interval(Duration timeout) {
  return std::min<Duration>(timeout / 10, std::chrono::milliseconds(250));
}

/// The clock on which that silence is measured: a watcher's own pause counts as two beats at most.
inline AwakeClock watcher_clock(Duration timeout) { return AwakeClock(2 * beat_interval(timeout)); }

/// Finds a frozen process from readings of its heartbeat counter.
class Detector {
 public:
  explicit Detector(Duration timeout) : timeout_(timeout) {}

  /// Whether the counter has stood still for the timeout.
  bool silent(Instant now, std::uint64_t beats) {
    if (beats != beats_) {
      beats_ = beats;
      heard_ = now;
    }
    return now - heard_ >= timeout_;
  }

 private:
  Duration timeout_;
  std::optional<std::uint64_t> beats_;
  Instant heard_;
};

}  // namespace standfast::membership
