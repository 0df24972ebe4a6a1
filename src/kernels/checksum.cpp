#include "kernels/checksum.hpp"

// This header redirects the plain names to entries that choose their instruction set at run time.
#ifdef STANDFAST_XXH_DISPATCH
#include <xxh_x86dispatch.h>
#else
#include <xxhash.h>
#endif

namespace standfast::kernels {

std::uint64_t checksum(std::span<const std::byte> bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
}

}  // namespace standfast::kernels
