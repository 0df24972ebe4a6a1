#pragma once

#include <cstddef>
#include <cstdint>

namespace standfast::kernels {

enum class Store : std::uint8_t {
  cached,
  streaming,  ///< Past the cache, for outputs too large to stay in it. Fenced before return.
};

/// Copies between ranges that do not overlap, at any alignment.
void copy(std::byte* to, const std::byte* from, std::size_t bytes, Store store);

}  // namespace standfast::kernels
