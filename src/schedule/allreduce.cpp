// Direct exchange: rank r reduces block r of every input, and all collect the results. One rank
// sees all contributions to an element, so it can follow the one tree over rank numbers.

#include "schedule/schedule.hpp"

namespace standfast::schedule {

void allreduce(Schedule& schedule, Place place, std::size_t bytes) {
  const std::size_t grains = (bytes + kGrain - 1) / kGrain;
  const std::size_t block_bytes = (grains + place.size - 1) / place.size * kGrain;
  const auto block = [&](std::size_t r) { return Stretch{0, bytes}.chunk(r, block_bytes); };
  const auto home = [&](std::size_t r) { return rank_at((r + 1) % place.size); };

  const std::size_t self = index_of(place.rank);
  schedule.reset(place.size, block_bytes);
  schedule.reduce = Reduce{block(self), self, home(self)};
  for (std::size_t hop = 1; hop < place.size; ++hop) {
    const std::size_t peer = (self + hop) % place.size;
    schedule.stages.push_back({block(peer), peer, rank_at(peer)});
    schedule.collects.push_back({block(peer), peer, home(peer)});
  }
}

}  // namespace standfast::schedule
