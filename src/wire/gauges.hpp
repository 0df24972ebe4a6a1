#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "base/time.hpp"

namespace standfast::wire {

/// What a caller can be waiting for.
enum class Awaited : std::uint8_t { operation, counter, store, controller };
inline constexpr std::size_t kAwaitedKinds = 4;

/// How a rank spends its time, in memory that its agent reads. It starts as zeros. Times are
/// nanoseconds, and waits too short to sleep in are left out.
struct Gauges {
  std::array<std::atomic<std::uint32_t>, kAwaitedKinds> callers;  ///< That wait now, by Awaited.
  std::atomic<Duration::rep> last_wait;  ///< When one last ended, on the monotonic clock.
  std::atomic<Duration::rep> waited;     ///< By callers, and by collectives that had none.
  std::atomic<std::uint64_t> step;       ///< The last that began, plus one.
  std::atomic<Duration::rep> useful;     ///< In steps that committed, and were not made again.
};

}  // namespace standfast::wire
