#pragma once

#include <cstdint>

#include "standfast/types.hpp"
#include "wire/fields.hpp"

namespace standfast::state {

/// What says which interludes a boundary still has to come. The same on all ranks.
struct Interludes {
  std::uint64_t stride = 0;  ///< The positions that the step before it took. 0 if there was none.
  std::uint64_t done = 0;    ///< A bit for each that has committed there.
  SF_FIELDS(stride, done)

  bool operator==(const Interludes&) const = default;
};

/// A rank's own state, and the loop's, as they stand when a step begins.
struct Own {
  Bytes bytes;
  std::uint64_t position = 0;   ///< As Loop's. The same on all ranks.
  bool stop_requested = false;  ///< On this rank.
  bool stopping = false;        ///< Agreed by all.
  Interludes interludes{};
  SF_FIELDS(bytes, position, stop_requested, stopping, interludes)

  bool operator==(const Own&) const = default;
};

}  // namespace standfast::state
