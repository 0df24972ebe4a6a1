// Which ranks hold the same state.
#pragma once

#include <cstddef>
#include <set>
#include <span>
#include <vector>

#include "wire/loop.hpp"

namespace standfast::recovery {

inline constexpr std::size_t kSets = 4096;         // More sets of state are an invalid argument.
inline constexpr std::size_t kSetNameBytes = 256;  // So is a longer name.
// Ranks in all explicit lists of holders together. More is an invalid argument.
inline constexpr std::size_t kListedHolders = 65536;

/// The holders of each shard of one set. Every rank is in exactly one.
using Shards = std::vector<std::vector<Rank>>;

/// For a job that began with `size` ranks. The error says what is wrong with the declaration.
Result<std::vector<Shards>> shards_of(std::span<const wire::Set> sets, std::size_t size);

/// The index of the rank's shard.
std::size_t shard_of(const Shards& shards, Rank rank);

/// Those of `ranks` that are `among` the others, which are in ascending order.
std::vector<Rank> only(std::span<const Rank> ranks, std::span<const Rank> among);

/// The ranks of the data-parallel replicas that contain `ranks`. In each set, the k-th holders of
/// all shards make up one.
std::set<Rank> replicas_of(std::span<const Shards> sets, std::set<Rank> ranks);

/// Whether each shard has a holder among `ranks`, which are in ascending order.
bool cover(std::span<const Shards> sets, std::span<const Rank> ranks);

}  // namespace standfast::recovery
