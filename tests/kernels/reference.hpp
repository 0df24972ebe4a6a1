// Reductions in plain scalar code that shares nothing with the kernels.
#pragma once

#include <cstddef>
#include <random>
#include <vector>

#include "standfast/types.hpp"

namespace standfast::testing {

/// The reduction of `inputs`, one a rank and all of one size, along the tree over rank numbers.
/// `op` must be defined on `type`, and the thread must be in the default floating-point mode.
Bytes reference_reduce(DataType type, Op op, const std::vector<Bytes>& inputs);

/// `values` with every NaN replaced by the same one, since a NaN's payload is not promised. The
/// results of minloc and maxloc are left alone: they are chosen, not computed.
Bytes with_one_nan(DataType type, Bytes values, Op op = Op::sum);

/// `count` elements that make rounding, wrapping and the order of operations show. Floats are
/// finite and near 1, so that the results of large trees are not all infinite or NaN. Some
/// integers are zero, for the logical operators.
Bytes random_elements(DataType type, std::size_t count, std::mt19937_64& random);

/// `count` Located elements with zero padding. In every other place, the ranks' values often tie.
Bytes random_located(DataType type, std::size_t count, std::mt19937_64& random);

/// Edge cases, one element each: zeros, extremes, and for floats subnormals, infinities and NaNs.
/// For minloc and maxloc each value comes with two indices, and once with its padding set.
std::vector<Bytes> special_elements(DataType type, Op op);

}  // namespace standfast::testing
