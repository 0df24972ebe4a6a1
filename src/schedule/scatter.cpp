// The root stages a cell for each rank.

#include "schedule/schedule.hpp"

namespace standfast::schedule {

void scatter(Schedule& schedule, Place place, Layout input, std::size_t bytes, Rank root) {
  const std::size_t self = index_of(place.rank);
  schedule.reset(place.size, input.each);
  if (place.rank != root) {
    schedule.collects.push_back({{0, bytes}, self, root});
    return;
  }
  schedule.keep = Keep{input[self], {0, bytes}};
  for (std::size_t peer = 0; peer < place.size; ++peer) {
    if (peer != self) schedule.stages.push_back({input[peer], peer, rank_at(peer)});
  }
}

}  // namespace standfast::schedule
