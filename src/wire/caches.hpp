#pragma once

#include <cstddef>

#include "base/limits.hpp"
#include "wire/fields.hpp"

namespace standfast::wire {

/// The bytes of data cache that one rank can count on. The defaults are those of a modest server.
struct Caches {
  std::size_t first = 32 * limits::kKiB;
  std::size_t second = limits::kMiB;
  std::size_t last = 16 * limits::kMiB;  ///< Its share of the level that cores have in common.
  SF_FIELDS(first, second, last)
};

}  // namespace standfast::wire
