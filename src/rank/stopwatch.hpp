#pragma once

#include <algorithm>
#include <optional>

#include "base/ids.hpp"
#include "os/system.hpp"
#include "wire/gauges.hpp"

namespace standfast::rank {

/// Shows the protected loop's step and its useful time in the gauges. The loop's thread owns it.
class Stopwatch {
 public:
  explicit Stopwatch(wire::Gauges& gauges) : gauges_(gauges) {}

  /// The job has been at this boundary, so steps before it have been made once already.
  void reach(Step frontier) { frontier_ = std::max(frontier_, frontier); }

  void begin(Step step) {
    gauges_.step = number(step) + 1;
    began_ = step >= frontier_ ? std::optional(os::monotonic_time()) : std::nullopt;
    reach(step);
  }

  void end(bool committed) {
    if (began_ && committed) gauges_.useful += (os::monotonic_time() - *began_).count();
    began_.reset();
  }

 private:
  wire::Gauges& gauges_;
  Step frontier_{};
  std::optional<Duration> began_;
};

}  // namespace standfast::rank
