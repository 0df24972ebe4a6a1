#include "schedule/tree.hpp"

#include <algorithm>
#include <utility>

namespace standfast::schedule {

Tree tree(Place place, std::size_t radix) {
  const std::size_t self = index_of(place.rank);
  Tree own;
  for (std::size_t stride = 1; !own.leader && own.top.empty(); stride *= radix) {
    const std::size_t span = stride * radix;
    const std::size_t first = self / span * span;
    Tree::Team team;
    for (std::size_t rank = first; rank < std::min(first + span, place.size); rank += stride)
      team.push_back(rank_at(rank));
    if (span >= place.size) {
      own.top = std::move(team);
    } else if (first != self) {
      own.leader = rank_at(first);
    } else if (team.size() > 1) {
      own.led.push_back(std::move(team));
    }
  }
  return own;
}

}  // namespace standfast::schedule
