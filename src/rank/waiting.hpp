#pragma once

#include <optional>
#include <utility>

#include "base/ids.hpp"
#include "os/system.hpp"
#include "wire/gauges.hpp"

namespace standfast::rank {

/// Shows a wait in the rank's gauges for as long as it lives.
class Waiting {
 public:
  /// A thread of the library's own awaits nothing: only its time counts.
  Waiting(wire::Gauges& gauges, std::optional<wire::Awaited> awaited,
          Duration since = os::monotonic_time())
      : gauges_(gauges), awaited_(awaited), counted_(since) {
    if (awaited_) ++gauges_.callers[number(*awaited_)];
  }
  Waiting(const Waiting&) = delete;
  Waiting& operator=(const Waiting&) = delete;
  Waiting(Waiting&&) = delete;
  Waiting& operator=(Waiting&&) = delete;
  ~Waiting() {
    count(os::monotonic_time());
    if (!awaited_) return;
    gauges_.last_wait = counted_.count();
    --gauges_.callers[number(*awaited_)];
  }

  /// Now and then, so that a long wait does not show all at once.
  void count(Duration now) { gauges_.waited += (now - std::exchange(counted_, now)).count(); }

 private:
  wire::Gauges& gauges_;
  std::optional<wire::Awaited> awaited_;
  Duration counted_;
};

}  // namespace standfast::rank
