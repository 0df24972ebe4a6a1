#pragma once

#include <cstddef>
#include <span>

#include "kernels/copy.hpp"
#include "standfast/types.hpp"

namespace standfast::kernels {

/// Whether `op` is defined on `type`.
bool can_reduce(DataType type, Op op);

struct Reduction {
  DataType type = DataType::float32;
  Op op = Op::sum;
  std::span<const std::byte* const> inputs;  ///< One a rank, in rank order; 1 to 512 of them.
  std::size_t count = 0;                     ///< Elements in each input.
  std::byte* output = nullptr;
  std::byte* echo = nullptr;    ///< If not null, it gets the result too, always through the cache.
  Store store = Store::cached;  ///< How `output` is written.
};

/// Reduces each element along the one tree over rank numbers: split at the largest power of two
/// below n, lower ranks on the left, rounded to the element type at each node. An element's bits
/// depend on its inputs alone. No pointer needs any alignment, and `output` and `echo` may each be
/// exactly one of the inputs.
void reduce(const Reduction& reduction);

}  // namespace standfast::kernels
