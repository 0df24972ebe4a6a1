#include "kernels/copy.hpp"

#include <algorithm>
#include <cstring>

#include "kernels/processor.hpp"
#include "kernels/target.hpp"

namespace standfast::kernels {
namespace {

constexpr std::size_t kStringMoveFrom = 2048;  // From here on, memcpy may use `rep movsb`.

/// That instruction is several times slower on Zen 3 when its two ends are aligned differently, as
/// a ring and a buffer from malloc are.
bool suits_memcpy(const std::byte* to, const std::byte* from, std::size_t bytes) {
  const auto skew = reinterpret_cast<std::uintptr_t>(to) - reinterpret_cast<std::uintptr_t>(from);
  return bytes < kStringMoveFrom || skew % (kCacheLine / 2) == 0;
}

}  // namespace

void copy(const Target& target, std::byte* to, const std::byte* from, std::size_t bytes,
          Store store) {
  if (bytes == 0) return;  // The pointers may then be null, which memcpy forbids.
  const bool cached = store == Store::cached;
  if (cached && suits_memcpy(to, from, bytes)) {
    std::memcpy(to, from, bytes);
    return;
  }
  // Part of a line is far slower to stream than to write through the cache.
  const std::size_t head = std::min(bytes, -reinterpret_cast<std::uintptr_t>(to) % kCacheLine);
  const std::size_t lines = (bytes - head) / kCacheLine * kCacheLine;
  std::memcpy(to, from, head);
  (cached ? target.copy_lines : target.stream_lines)(to + head, from + head, lines);
  std::memcpy(to + head + lines, from + head + lines, bytes - head - lines);
  if (!cached) fence_streaming_stores();
}

void copy(std::byte* to, const std::byte* from, std::size_t bytes, Store store) {
  copy(best_target(), to, from, bytes, store);
}

}  // namespace standfast::kernels
