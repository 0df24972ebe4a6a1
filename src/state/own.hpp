#pragma once

#include <cstdint>

#include "standfast/types.hpp"
#include "wire/fields.hpp"

namespace standfast::state {

/// A rank's own state, and the loop's, as they stand when a step begins.
struct Own {
  Bytes bytes;
  std::uint64_t position = 0;   ///< As Loop's. The same on all ranks.
  bool stop_requested = false;  ///< On this rank.
  bool stopping = false;        ///< Agreed by all.
  SF_FIELDS(bytes, position, stop_requested, stopping)

  bool operator==(const Own&) const = default;
};

}  // namespace standfast::state
