#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

namespace standfast {

/// Returns the end of the copy. In g++ 12, std::ranges::copy would move one byte at a time.
inline std::byte* copy_bytes(std::span<const std::byte> from, std::byte* to) {
  return std::copy_n(from.data(), from.size(), to);
}

}  // namespace standfast
