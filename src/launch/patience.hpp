#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <utility>

#include "base/text.hpp"
#include "os/system.hpp"

namespace standfast::launch {

/// The deadline of a process that waits to join its job, and its user's way to end the wait.
class Patience {
 public:
  /// The longest that a waiter should sleep between two checks.
  static constexpr Duration kNap = std::chrono::milliseconds(100);

  Patience(Duration limit, std::function<bool()> interrupted)
      : limit_(limit), interrupted_(std::move(interrupted)) {}

  Instant now() { return clock_.advance(os::monotonic_time()); }

  /// Fails if the wait for what is `awaited` must end.
  Status check(const std::string& awaited) {
    if (interrupted_ && interrupted_())
      return Error(ErrorKind::aborted, "the wait for " + awaited + " was interrupted");
    if (now().time_since_epoch() < limit_) return {};
    return Error(ErrorKind::timeout, "waited " + name_duration(limit_) + " for " + awaited);
  }

 private:
  Duration limit_;
  std::function<bool()> interrupted_;
  AwakeClock clock_{std::chrono::seconds(1)};
};

}  // namespace standfast::launch
