// Each rank stages its input once, and all collect every slot.

#include "schedule/schedule.hpp"

namespace standfast::schedule {

void allgather(Schedule& schedule, Place place, std::size_t bytes) {
  schedule.reset(1, bytes);
  schedule.stages.push_back({{0, bytes}, 0, std::nullopt});
  for (std::size_t hop = 0; hop < place.size; ++hop) {
    const std::size_t peer = (index_of(place.rank) + hop) % place.size;
    schedule.collects.push_back({{peer * bytes, (peer + 1) * bytes}, 0, rank_at(peer)});
  }
}

}  // namespace standfast::schedule
