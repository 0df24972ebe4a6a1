// What ranks pass up and down a tree, in place of notices from all to all.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "base/limits.hpp"
#include "transport/mirror.hpp"
#include "wire/signature.hpp"

namespace standfast::transport {

/// The notices of a run of ranks, in one.
struct Summary {
  wire::Signature signature;
  std::uint64_t balance = 0;  ///< Of their count tables, summed.
  std::uint64_t longest = 0;
  std::uint32_t bytes = 0;  ///< Of data.
  bool agreed = true;       ///< If not, the rest means nothing.
};

struct alignas(kApart) Baton {
  static constexpr std::size_t kDataBytes = 64 * limits::kKiB;

  Mark pass;
  Summary summary;
  std::array<std::byte, kDataBytes> data;
};

/// Those that one rank writes.
struct Batons {
  /// For the ranks below it. A rank of the top team can be one pass ahead of another that reads.
  std::array<Baton, 2> up;
  /// For all ranks. It changes only when all its readers have begun the next pass.
  Baton down;
};

}  // namespace standfast::transport
