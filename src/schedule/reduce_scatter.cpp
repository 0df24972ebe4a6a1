// Each rank stages part r for rank r, which reduces it straight into its output.

#include "schedule/schedule.hpp"

namespace standfast::schedule {

void reduce_scatter(Schedule& schedule, Place place, Layout input) {
  const std::size_t self = index_of(place.rank);
  schedule.reset(place.size, input.each);
  schedule.reduce = Reduce{input[self], Stretch{0, input[self].size()}, self, std::nullopt};
  for (std::size_t hop = 1; hop < place.size; ++hop) {
    const std::size_t peer = (self + hop) % place.size;
    schedule.stages.push_back({input[peer], peer, rank_at(peer)});
  }
}

}  // namespace standfast::schedule
