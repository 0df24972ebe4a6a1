#pragma once

#include <cstddef>
#include <span>

#include "kernels/copy.hpp"
#include "standfast/types.hpp"

namespace standfast::kernels {

/// Whether there is a kernel for `op` on `type`. Either may have any value; Op::custom has none.
bool can_reduce(DataType type, Op op);

/// Whether the elements of `op` are Located.
constexpr bool is_located(Op op) { return op == Op::minloc || op == Op::maxloc; }

/// Bytes in one element of a reduction.
constexpr std::size_t element_bytes(DataType type, Op op) {
  return is_located(op) ? kLocatedBytes : size_of(type);
}

struct Reduction {
  DataType type = DataType::float32;
  Op op = Op::sum;
  std::span<const std::byte* const> inputs;  ///< One a rank, in rank order; 1 to 512 of them.
  std::size_t count = 0;                     ///< Elements in each input, of `element_bytes` each.
  std::byte* output = nullptr;
  std::byte* echo = nullptr;    ///< If not null, it gets the result too, always through the cache.
  Store store = Store::cached;  ///< How `output` is written.
  std::size_t ranks = 0;  ///< For an average of inputs that are sums over several: how many in all.
};

/// Reduces each element along the one tree over rank numbers: split at the largest power of two
/// below n, lower ranks on the left, rounded to the element type at each node. An element's bits
/// depend on its inputs alone. No pointer needs any alignment, and `output` and `echo` may each be
/// exactly one of the inputs.
///
/// A truth value comes out as 0 or 1, and a Located's padding as zero, even from a single input. In
/// minloc and maxloc a NaN beats any number, -0 is below +0, and of equal values or of NaNs the
/// lowest index wins. A complex product is (ac - bd, ad + bc), rounded at each step.
void reduce(const Reduction& reduction);

}  // namespace standfast::kernels
