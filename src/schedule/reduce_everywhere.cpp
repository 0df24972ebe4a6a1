// Each rank stages its whole input, and reduces all of it.

#include "schedule/schedule.hpp"

namespace standfast::schedule {

void reduce_everywhere(Schedule& schedule, std::size_t bytes) {
  const Stretch whole{0, bytes};
  schedule.reset(1, bytes);
  schedule.stages.push_back({whole, 0, std::nullopt});
  schedule.reduce = Reduce{whole, whole, 0, std::nullopt};
}

}  // namespace standfast::schedule
