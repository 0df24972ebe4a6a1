// Each rank stages its input once, and those who want the whole collect every slot.

#include "schedule/schedule.hpp"

namespace standfast::schedule {

void gather(Schedule& schedule, Place place, std::size_t bytes, Layout output,
            std::optional<Rank> root) {
  const std::size_t self = index_of(place.rank);
  schedule.reset(1, output.each);
  if (root != place.rank) schedule.stages.push_back({{0, bytes}, 0, root});
  if (root.value_or(place.rank) != place.rank) return;
  schedule.keep = Keep{{0, bytes}, output[self]};
  for (std::size_t hop = 1; hop < place.size; ++hop) {
    const std::size_t peer = (self + hop) % place.size;
    schedule.collects.push_back({output[peer], 0, rank_at(peer)});
  }
}

}  // namespace standfast::schedule
