#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "standfast/types.hpp"

namespace standfast::state {

/// Bytes that follow from the seed. Shorter ones are the start of longer ones.
inline Bytes noise(std::size_t size, std::uint64_t seed) {
  Bytes bytes(size);
  std::uint64_t word = seed;
  for (std::size_t done = 0; done < size; done += sizeof word) {
    word = (word * 6364136223846793005U) + 1442695040888963407U;
    std::memcpy(&bytes[done], &word, std::min(sizeof word, size - done));
  }
  return bytes;
}

}  // namespace standfast::state
