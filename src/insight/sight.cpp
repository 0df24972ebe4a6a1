#include "insight/sight.hpp"

#include <algorithm>
#include <array>

namespace standfast::insight {

std::string_view name_of(State state) {
  constexpr std::array kNames{"unknown", "unasked", "absent", "gone",   "starting",
                              "working", "waiting", "held",   "frozen", "debugged"};
  return kNames[number(state) < kNames.size() ? number(state) : 0];
}

std::optional<double> Yield::share() const {
  if (elapsed <= Duration::zero()) return std::nullopt;
  return std::min(Seconds(useful) / Seconds(elapsed), 1.0);
}

}  // namespace standfast::insight
