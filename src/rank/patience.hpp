// How a thread waits for a peer: it spins, then yields, then sleeps.
#pragma once

#include <chrono>

#include "base/time.hpp"

namespace standfast::rank {

/// A sleeper wakes this often, to look at deadlines and signals.
inline constexpr Duration kLongestSleep = std::chrono::milliseconds(100);

/// The clock for a waiter's deadlines.
inline AwakeClock waiter_clock() { return AwakeClock(5 * kLongestSleep); }

struct Patience {
  int spins = 0;  ///< Looks with no system call between them, about 30 ns apart.
  Duration yielding{};

  /// Waking a sleeper takes tens of microseconds, so a caller stays awake for some times that. With
  /// more ranks than cores the peer may need this very core, and spinning would only keep it out.
  static Patience of_caller(bool crowded) {
    return {crowded ? 0 : 1000, std::chrono::microseconds(crowded ? 200 : 500)};
  }

  /// The background thread shares its core with the caller's computing, and must not yield to it:
  /// that gives away a whole time slice, where a sleeper that is woken runs at once.
  static Patience of_background(bool crowded) { return {crowded ? 0 : 300, {}}; }
};

}  // namespace standfast::rank
