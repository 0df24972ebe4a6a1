// The root gives each other rank one block, and those pass theirs on to all. No rank then sends
// much more than the whole, however many there are.

#include "schedule/schedule.hpp"

namespace standfast::schedule {

void broadcast_in_blocks(Schedule& schedule, Place place, std::size_t bytes, Rank root) {
  const std::size_t blocks = place.size - 1;
  const std::size_t block_bytes = (bytes + blocks - 1) / blocks;
  schedule.reset(blocks, block_bytes);
  schedule.reduce.emplace();
  for (std::size_t index = 0; index < blocks; ++index) {
    const Rank owner = rank_at((index_of(root) + 1 + index) % place.size);
    const Stretch block = Stretch{0, bytes}.chunk(index, block_bytes);
    if (place.rank == root) {
      schedule.stages.push_back({block, index, owner});
    } else if (place.rank == owner) {
      schedule.reduce = Reduce{block, block, index, owner, std::nullopt, root};
    } else {
      schedule.collects.push_back({block, index, owner});
    }
  }
}

}  // namespace standfast::schedule
