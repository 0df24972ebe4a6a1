// Each rank stages a cell for each other. A round is staged before it is collected, so it works in
// place with no further copy.

#include "schedule/schedule.hpp"

namespace standfast::schedule {

void alltoall(Schedule& schedule, Place place, Layout input, Layout output) {
  const std::size_t self = index_of(place.rank);
  schedule.reset(place.size, input.each);
  schedule.keep = Keep{input[self], output[self]};
  for (std::size_t hop = 1; hop < place.size; ++hop) {
    const std::size_t peer = (self + hop) % place.size;
    schedule.stages.push_back({input[peer], peer, rank_at(peer)});
    schedule.collects.push_back({output[peer], self, rank_at(peer)});
  }
}

}  // namespace standfast::schedule
