// The root stages its data once, and the others collect it.

#include "schedule/schedule.hpp"

namespace standfast::schedule {

void broadcast(Schedule& schedule, Place place, std::size_t bytes, Rank root) {
  schedule.reset(1, bytes);
  if (place.rank == root) {
    schedule.stages.push_back({{0, bytes}, 0, std::nullopt});
  } else {
    schedule.collects.push_back({{0, bytes}, 0, root});
  }
}

}  // namespace standfast::schedule
