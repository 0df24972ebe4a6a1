// Which node serves each type and operator. Highway compiles this file once for each target.

// Each further target would add as much to the build, and little speed to loops that wait for
// memory.
#define HWY_DISABLED_TARGETS \
  (~(HWY_AVX3 | HWY_AVX2 | HWY_SSE4 | HWY_NEON | HWY_EMU128 | HWY_SCALAR))
#define HWY_DISABLE_PCLMUL_AES

#include "kernels/target.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "kernels/scalar.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/target.cpp"
#include <hwy/foreach_target.h>  // NOLINT(misc-header-include-cycle): that is how it works.
#include <hwy/highway.h>

#include "kernels/loops_inl.hpp"
#include "kernels/nodes_inl.hpp"

namespace standfast::kernels::HWY_NAMESPACE {

using Row = std::array<Kernel, detail::kOps.size()>;

constexpr Kernel& entry(Row& row, Op op) { return row[static_cast<std::size_t>(op)]; }

template <typename Node>
constexpr Kernel pairwise() {
  return {.fan_in = 2, .combine = {nullptr, nullptr, combine<Node, 2, 1>}};
}

/// Whole trees in registers. Only the sums that carry gradients are worth this much code.
template <typename Node>
constexpr Kernel fused() {
  return {.fan_in = kMaxFanIn,
          .combine = {nullptr, nullptr, combine<Node, 2, 4>, combine<Node, 3, 1>,
                      combine<Node, 4, 1>, combine<Node, 5, 1>, combine<Node, 6, 1>,
                      combine<Node, 7, 1>, combine<Node, 8, 1>}};
}

template <typename Quotient>
constexpr void set_sum(Row& row, const Kernel& sum) {
  entry(row, Op::sum) = sum;
  entry(row, Op::average) = sum;
  entry(row, Op::average).divide = divide<Quotient>;
}

template <typename Unsigned, Op kOp>
constexpr Kernel logical() {
  Kernel kernel = pairwise<Logical<Unsigned, kOp>>();
  kernel.normalize = combine<Logical<Unsigned, Op::bit_or>, 2, 1>;
  return kernel;
}

template <typename Unsigned>
constexpr void set_logical(Row& row) {
  entry(row, Op::logical_and) = logical<Unsigned, Op::bit_and>();
  entry(row, Op::logical_or) = logical<Unsigned, Op::bit_or>();
  entry(row, Op::logical_xor) = logical<Unsigned, Op::bit_xor>();
}

template <typename Order>
constexpr void set_located(Row& row) {
  entry(row, Op::minloc) = scalar_kernel<LocatedExtreme<Order, Op::minloc>>();
  entry(row, Op::maxloc) = scalar_kernel<LocatedExtreme<Order, Op::maxloc>>();
  for (const Op op : {Op::minloc, Op::maxloc}) entry(row, op).normalize = entry(row, op).combine[2];
}

constexpr Row boolean_row() {
  Row row{};
  set_logical<std::uint8_t>(row);
  for (const Op op : {Op::sum, Op::max, Op::bit_or}) entry(row, op) = entry(row, Op::logical_or);
  for (const Op op : {Op::product, Op::min, Op::bit_and}) {
    entry(row, op) = entry(row, Op::logical_and);
  }
  entry(row, Op::bit_xor) = entry(row, Op::logical_xor);
  return row;
}

/// Where the sign makes no difference to the bits, signed types use the loops of unsigned ones.
template <typename T>
constexpr Row integer_row() {
  using Unsigned = std::make_unsigned_t<T>;
  using Product =
      std::conditional_t<sizeof(T) == 1, ByHalves<ByteProduct>, Plain<Unsigned, Op::product>>;
  Row row{};
  set_sum<TruncatedQuotient<T>>(row, pairwise<Plain<Unsigned, Op::sum>>());
  entry(row, Op::product) = pairwise<Product>();
  entry(row, Op::min) = pairwise<Plain<T, Op::min>>();
  entry(row, Op::max) = pairwise<Plain<T, Op::max>>();
  entry(row, Op::bit_and) = pairwise<Plain<Unsigned, Op::bit_and>>();
  entry(row, Op::bit_or) = pairwise<Plain<Unsigned, Op::bit_or>>();
  entry(row, Op::bit_xor) = pairwise<Plain<Unsigned, Op::bit_xor>>();
  set_logical<Unsigned>(row);
  set_located<IntegerOrder<T>>(row);
  return row;
}

template <typename Node>
using FullWidth = std::conditional_t<sizeof(typename Node::Lane) == 2, ByHalves<Node>, Node>;

template <typename Format>
constexpr Row float_row() {
  Row row{};
  set_sum<FullWidth<RoundedQuotient<Format>>>(row, fused<FullWidth<Rounded<Format, Op::sum>>>());
  entry(row, Op::product) = pairwise<FullWidth<Rounded<Format, Op::product>>>();
  entry(row, Op::min) = pairwise<Extreme<Format, Op::min>>();
  entry(row, Op::max) = pairwise<Extreme<Format, Op::max>>();
  set_located<FloatOrder<typename Format::Bits, Format::kInfinity>>(row);
  return row;
}

/// Sums and averages treat the real and imaginary parts as elements of their own.
template <typename T>
constexpr Row complex_row() {
  Row parts = float_row<NativeFormat<T>>();
  Row row{};
  for (const Op op : {Op::sum, Op::average}) entry(row, op) = entry(parts, op);
  entry(row, Op::product) = scalar_kernel<ComplexProduct<T>>();
  return row;
}

constexpr Target make_target() {
  Target target{.name = HWY_STR(HWY_NAMESPACE),
                .stream_lines = copy_lines<Store::streaming>,
                .copy_lines = copy_lines<Store::cached>};
  const auto row = [&](DataType type) -> Row& {
    return target.kernels[static_cast<std::size_t>(type)];
  };
  row(DataType::boolean) = boolean_row();
  row(DataType::int8) = integer_row<std::int8_t>();
  row(DataType::uint8) = integer_row<std::uint8_t>();
  row(DataType::int16) = integer_row<std::int16_t>();
  row(DataType::uint16) = integer_row<std::uint16_t>();
  row(DataType::int32) = integer_row<std::int32_t>();
  row(DataType::uint32) = integer_row<std::uint32_t>();
  row(DataType::int64) = integer_row<std::int64_t>();
  row(DataType::uint64) = integer_row<std::uint64_t>();
  row(DataType::float16) = float_row<Float16Format>();
  row(DataType::bfloat16) = float_row<BFloat16Format>();
  row(DataType::float32) = float_row<NativeFormat<float>>();
  row(DataType::float64) = float_row<NativeFormat<double>>();
  row(DataType::complex64) = complex_row<float>();
  row(DataType::complex128) = complex_row<double>();
  return target;
}

constexpr Target kTarget = make_target();

}  // namespace standfast::kernels::HWY_NAMESPACE

#if HWY_ONCE
namespace standfast::kernels {
namespace {

struct Supported {
  std::array<const Target*, 4> targets{};
  std::size_t count = 0;

  void add(const Target& target) {
    if (count == 0 || targets[count - 1] != &target) targets[count++] = &target;
  }
};

/// Highway's own dispatch is in libhwy.so, which calibrates a timer for milliseconds as it loads:
/// every rank and every replacement would start that much later.
Supported detect() {
  Supported supported;
#if HWY_ARCH_X86
  __builtin_cpu_init();
  [[maybe_unused]] const bool avx2 =
      __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
      __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("fma") &&
      __builtin_cpu_supports("f16c");
#if HWY_TARGETS & HWY_AVX3
  if (avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw")) {
    supported.add(N_AVX3::kTarget);
  }
#endif
#if HWY_TARGETS & HWY_AVX2
  if (avx2) supported.add(N_AVX2::kTarget);
#endif
#if HWY_TARGETS & HWY_SSE4
  if (__builtin_cpu_supports("sse4.2")) supported.add(N_SSE4::kTarget);
#endif
#elif HWY_TARGETS & HWY_NEON
  supported.add(N_NEON::kTarget);
#endif
  supported.add(HWY_STATIC_DISPATCH(kTarget));
  return supported;
}

}  // namespace

std::span<const Target* const> supported_targets() {
  static const Supported supported = detect();
  return {supported.targets.data(), supported.count};
}

}  // namespace standfast::kernels
#endif
