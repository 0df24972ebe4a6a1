#pragma once

#include <algorithm>
#include <chrono>
#include <optional>

#include "standfast/types.hpp"

namespace standfast {

using Duration = std::chrono::nanoseconds;

/// The time that an observer has been awake. Every deadline is measured on it.
struct Awake {};
using Instant = std::chrono::time_point<Awake, Duration>;

/// A wait this long never ends, and sums of a few do not overflow.
inline constexpr Duration kForever = std::chrono::hours(24 * 365 * 30);

/// How long a rank waits for a late one, unless it is told otherwise.
inline constexpr Duration kDefaultTimeout = std::chrono::minutes(10);

/// For a time that is not negative.
constexpr Duration to_duration(Seconds seconds) {
  return seconds < kForever ? std::chrono::duration_cast<Duration>(seconds) : kForever;
}

/// Turns readings of a monotonic clock into Instants, leaving out the time for which the reader was
/// itself paused (Ctrl-Z, a stalled machine), so that it blames no one else for that.
class AwakeClock {
 public:
  /// The owner reads the clock well within `longest_gap` whenever it is waiting for something.
  explicit AwakeClock(Duration longest_gap) : longest_gap_(longest_gap) {}

  Instant advance(Duration reading) {
    now_ += std::min(reading - last_.value_or(reading), longest_gap_);
    last_ = reading;
    return now_;
  }

 private:
  Duration longest_gap_;
  std::optional<Duration> last_;
  Instant now_;
};

}  // namespace standfast
