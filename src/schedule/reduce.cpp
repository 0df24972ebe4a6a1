// Direct exchange: rank r reduces block r of every input, and those who want the results collect
// them. One rank sees all contributions to an element, so it can follow the one tree over ranks.

#include "schedule/schedule.hpp"

namespace standfast::schedule {

void reduce(Schedule& schedule, Place place, std::size_t bytes, std::size_t grain,
            std::optional<Rank> root, Home home) {
  const std::size_t grains = (bytes + grain - 1) / grain;
  const std::size_t block_bytes = (grains + place.size - 1) / place.size * grain;
  const auto block = [&](std::size_t r) { return Stretch{0, bytes}.chunk(r, block_bytes); };
  const auto home_of = [&](std::size_t r) {
    return rank_at(home == Home::own ? r : (r + 1) % place.size);
  };

  const std::size_t self = index_of(place.rank);
  const bool receiving = root.value_or(place.rank) == place.rank;
  schedule.reset(place.size, block_bytes);
  schedule.reduce = Reduce{block(self), std::nullopt, self, std::nullopt, root};
  if (receiving) schedule.reduce->output = block(self);
  if (root != place.rank) schedule.reduce->home = home_of(self);
  for (std::size_t hop = 1; hop < place.size; ++hop) {
    const std::size_t peer = (self + hop) % place.size;
    schedule.stages.push_back({block(peer), peer, rank_at(peer)});
    if (receiving) schedule.collects.push_back({block(peer), peer, home_of(peer)});
  }
}

}  // namespace standfast::schedule
