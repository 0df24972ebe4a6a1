// The sizes at which one way of moving data overtakes another. None of them changes a result.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>

#include "base/limits.hpp"
#include "wire/caches.hpp"

namespace standfast::engine::costs {

inline constexpr std::size_t kDepth = 4;  // Rounds in flight.

/// What a link moves in the time that it takes to hand a round over. A link's two ends must choose
/// alike, so this cannot follow either's machine.
inline constexpr std::size_t kLinkRoundBytes = 256 * limits::kKiB;

/// In shared memory, for a schedule with so many `cells`. Fewer hand-overs gain more than an
/// earlier overlap of the stages, as long as a chunk stays in the first cache, and all that is in
/// flight in half of the second.
constexpr std::size_t chunk_bytes(const wire::Caches& caches, std::size_t cells) {
  const std::size_t most = std::bit_floor(std::max(caches.first, 16 * limits::kKiB));
  return std::clamp(caches.second / 2 / kDepth / cells, most / 4, most);
}

/// Such an output would only empty the cache.
constexpr bool streams(const wire::Caches& caches, std::size_t output_bytes) {
  return output_bytes >= caches.last;
}

/// Whether a root's sending to every rank takes longer than the further rounds in which they would
/// pass blocks on.
constexpr bool spreads(std::size_t ranks, std::size_t bytes) {
  return ranks > 2 && bytes * ranks >= kDepth * kLinkRoundBytes;
}

}  // namespace standfast::engine::costs
