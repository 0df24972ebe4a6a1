#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace standfast::kernels {

/// XXH3, 64 bits.
std::uint64_t checksum(std::span<const std::byte> bytes);

}  // namespace standfast::kernels
