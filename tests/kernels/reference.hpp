// Reductions in plain scalar code that shares nothing with the kernels.
#pragma once

#include <cstddef>
#include <cstdint>
#include <random>
#include <vector>

#include "standfast/types.hpp"

namespace standfast::testing {

/// The reduction of `inputs`, one a rank and all of one size, along the tree over rank numbers.
/// `op` must be defined on `type`, and the thread must be in the default floating-point mode.
Bytes reference_reduce(DataType type, Op op, const std::vector<Bytes>& inputs);

/// `values` with every NaN replaced by the same one, since a NaN's payload is not promised.
Bytes with_one_nan(DataType type, Bytes values);

/// `count` elements that make rounding, wrapping and the order of operations show. Floats are
/// finite and near 1, so that the results of large trees are not all infinite or NaN.
Bytes random_elements(DataType type, std::size_t count, std::mt19937_64& random);

/// The bits of the type's edge cases: zeros, extremes, and for floats subnormals, infinities and
/// NaNs.
std::vector<std::uint64_t> special_elements(DataType type);

}  // namespace standfast::testing
