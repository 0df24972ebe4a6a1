// How the ranks' shares make up a checkpoint.
#pragma once

#include <span>
#include <vector>

#include "state/checkpoint/format.hpp"

namespace standfast::state::checkpoint {

Share share_of(const Part& part, Rank rank);

/// All arrays of a shard, in their order. An error unless the shares have each exactly once, and a
/// description.
Result<std::vector<Label>> join(std::span<const Share* const> shares);

/// From the indexes of all members, and without those among its files. An error unless they make
/// up every shard.
Result<Manifest> manifest_of(std::span<const Index> indexes);

}  // namespace standfast::state::checkpoint
