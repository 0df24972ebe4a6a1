// Counting completions, and waiting for a count.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "standfast/error.hpp"
#include "standfast/export.hpp"
#include "standfast/types.hpp"

namespace standfast {

namespace rank {
class Meter;
}

/// Counts each operation once, and only when its data is visible. Copies are the same counter, and
/// any thread may call. One that was made before a protected loop began is restored with each step.
class STANDFAST_API Counter {
 public:
  Counter();

  /// The operations that have succeeded.
  [[nodiscard]] std::uint64_t value() const;
  [[nodiscard]] std::uint64_t errors() const;

  /// Succeeds once `value` has reached the threshold. Until then it fails with the first error that
  /// was counted, or once a window that it counts for has lost a member, or at the deadline. The
  /// default for that is the job's `--timeout`.
  Status wait(std::uint64_t threshold, std::optional<Seconds> timeout = {}) const;
  /// Whether `wait` would return at once.
  [[nodiscard]] bool test(std::uint64_t threshold) const;
  /// Waits no longer than `patience`, and returns `test`.
  [[nodiscard]] bool wait_for(std::uint64_t threshold, Seconds patience) const;

  void add(std::uint64_t amount = 1) const;
  /// Sets both counts to 0.
  void reset() const;

 private:
  friend class Group;
  friend class Wakeup;

  std::shared_ptr<rank::Meter> meter_;
};

/// What an endpoint counts on. Probes and flushes are not counted.
struct Counters {
  /// Each operation, when it completes here: its input is free, and its output is in place.
  std::optional<Counter> local{};
  /// Each put and accumulate, when it has landed at its target.
  std::optional<Counter> remote{};
};

}  // namespace standfast
