// What the operators mean, by worked examples that hold the reference to account too.
#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cfenv>
#include <complex>
#include <cstring>
#include <limits>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "kernels/reduce.hpp"
#include "kernels/reference.hpp"
#include "kernels/target.hpp"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace standfast::kernels {
namespace {

using enum DataType;

template <typename T>
Bytes bytes_of(const std::vector<T>& values) {
  const auto bytes = std::as_bytes(std::span(values));
  return {bytes.begin(), bytes.end()};
}

Bytes reduced(const Target& target, DataType type, Op op, const std::vector<Bytes>& inputs) {
  std::vector<const std::byte*> sources(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) sources[i] = inputs[i].data();
  Bytes output(inputs[0].size());
  reduce(target, {type, op, sources, output.size() / element_bytes(type, op), output.data()});
  return testing::with_one_nan(type, output, op);
}

/// Whether ranks that each hold many copies of their value get `result`, on every target.
template <typename T>
bool kernels_give(DataType type, Op op, const std::vector<T>& values, T result) {
  constexpr std::size_t kCopies = 67;
  std::vector<Bytes> inputs(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    inputs[i] = bytes_of(std::vector(kCopies, values[i]));
  }
  const Bytes expected = testing::with_one_nan(type, bytes_of(std::vector(kCopies, result)), op);
  return std::ranges::all_of(supported_targets(), [&](const Target* target) {
    return reduced(*target, type, op, inputs) == expected;
  });
}

/// The same, and of the reference as well.
template <typename T>
bool gives(DataType type, Op op, const std::vector<T>& values, T result) {
  std::vector<Bytes> inputs(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) inputs[i] = bytes_of<T>({values[i]});
  return kernels_give(type, op, values, result) &&
         testing::reference_reduce(type, op, inputs) == bytes_of<T>({result});
}

std::string operators_of(DataType type) {
  std::string names;
  for (int value = 0; value < 256; ++value) {
    const auto op = static_cast<Op>(value);
    if (can_reduce(type, op)) names.append(name_of(op)).append(" ");
  }
  return names;
}

TEST(Arithmetic, OperatorsAreDefinedWhereTheyMakeSense) {
  const std::string bits = "bit_and bit_or bit_xor logical_and logical_or logical_xor ";
  EXPECT_EQ(operators_of(byte), "");
  EXPECT_EQ(operators_of(boolean), "sum product min max " + bits);
  for (const DataType type : {int8, uint8, int16, uint16, int32, uint32, int64, uint64}) {
    EXPECT_EQ(operators_of(type), "sum product min max average " + bits + "minloc maxloc ");
  }
  for (const DataType type : {float16, bfloat16, float32, float64}) {
    EXPECT_EQ(operators_of(type), "sum product min max average minloc maxloc ");
  }
  for (const DataType type : {complex64, complex128}) {
    EXPECT_EQ(operators_of(type), "sum product average ");
  }
  for (std::size_t unknown = detail::kTypes.size(); unknown < 256; ++unknown) {
    EXPECT_EQ(operators_of(static_cast<DataType>(unknown)), "");
  }
}

TEST(Arithmetic, FiveRanksAddAsTwoPairsAndThenTheLast) {
  // The ones vanish against 2^24 one at a time, but not as a pair. From the left this gives 0.
  EXPECT_TRUE(gives<float>(float32, Op::sum, {0x1p24F, 1, 1, 1, -0x1p24F}, 2));
}

TEST(Arithmetic, HalvesRoundToEvenAtEveryNode) {
  // 256 + 1 and 258 + 1 are ties in bfloat16, as 2048 + 1 and 2050 + 1 are in float16.
  EXPECT_TRUE(gives<std::uint16_t>(bfloat16, Op::sum, {0x4380, 0x3f80, 0x3f80}, 0x4380));
  EXPECT_TRUE(gives<std::uint16_t>(bfloat16, Op::sum, {0x4381, 0x3f80}, 0x4382));
  EXPECT_TRUE(gives<std::uint16_t>(float16, Op::sum, {0x6800, 0x3c00, 0x3c00}, 0x6800));
  EXPECT_TRUE(gives<std::uint16_t>(float16, Op::sum, {0x6801, 0x3c00}, 0x6802));
  // 65504 + 16 is the tie between the largest half and infinity.
  EXPECT_TRUE(gives<std::uint16_t>(float16, Op::sum, {0x7bff, 0x4c00}, 0x7c00));
}

TEST(Arithmetic, EveryHalfMatchesTheReference) {
  std::vector<std::uint16_t> all(1 << 16);
  std::iota(all.begin(), all.end(), 0);
  std::mt19937_64 random(7);
  std::vector<Bytes> inputs;
  for (int rank = 0; rank < 3; ++rank) {
    inputs.push_back(bytes_of(all));
    std::ranges::shuffle(all, random);
  }
  for (const DataType type : {float16, bfloat16}) {
    for (const Op op : {Op::sum, Op::product, Op::min, Op::max, Op::average}) {
      const Bytes expected = testing::reference_reduce(type, op, inputs);
      for (const Target* target : supported_targets()) {
        EXPECT_TRUE(reduced(*target, type, op, inputs) == expected)
            << target->name << ' ' << name_of(type) << ' ' << name_of(op);
      }
    }
  }
}

TEST(Arithmetic, ExtremesKeepNanAndOrderTheZeros) {
  const float nan = std::numeric_limits<float>::quiet_NaN();
  EXPECT_TRUE(gives<float>(float32, Op::min, {1, nan, -1}, nan));
  EXPECT_TRUE(gives<float>(float32, Op::max, {-nan, 1}, nan));
  EXPECT_TRUE(gives<float>(float32, Op::min, {0.0F, -0.0F, 0.0F}, -0.0F));
  EXPECT_TRUE(gives<float>(float32, Op::max, {-0.0F, 0.0F, -0.0F}, 0.0F));
}

TEST(Arithmetic, IntegersWrapAndTheirAveragesTruncate) {
  EXPECT_TRUE(gives<std::int8_t>(int8, Op::sum, {100, 100}, -56));
  EXPECT_TRUE(gives<std::int8_t>(int8, Op::average, {100, 100}, -28));
  EXPECT_TRUE(gives<std::int32_t>(int32, Op::average, {-3, -4}, -3));
  EXPECT_TRUE(gives<std::uint16_t>(uint16, Op::product, {65535, 65535}, 1));
}

TEST(Arithmetic, AnyByteButZeroIsTrue) {
  EXPECT_TRUE(gives<std::uint8_t>(boolean, Op::sum, {128, 128}, 1));
  EXPECT_TRUE(gives<std::uint8_t>(boolean, Op::bit_and, {2, 4}, 1));
  EXPECT_TRUE(gives<std::uint8_t>(boolean, Op::bit_xor, {2, 4}, 0));
  EXPECT_TRUE(gives<std::uint8_t>(boolean, Op::max, {7}, 1));
}

TEST(Arithmetic, LogicalOperatorsGiveZeroOrOne) {
  EXPECT_TRUE(gives<std::int32_t>(int32, Op::logical_and, {256, -2, 1 << 30}, 1));
  EXPECT_TRUE(gives<std::int32_t>(int32, Op::logical_and, {256, 0}, 0));
  EXPECT_TRUE(gives<std::int64_t>(int64, Op::logical_or, {0, INT64_MIN}, 1));
  EXPECT_TRUE(gives<std::uint16_t>(uint16, Op::logical_xor, {2, 4}, 0));
  EXPECT_TRUE(gives<std::int8_t>(int8, Op::logical_xor, {-7}, 1));
}

TEST(Arithmetic, ComplexNumbersFollowThePlainFormulas) {
  using C = std::complex<float>;
  using Z = std::complex<double>;
  EXPECT_TRUE(gives<C>(complex64, Op::sum, {{1, 2}, {3, -7}}, {4, -5}));
  EXPECT_TRUE(gives<Z>(complex128, Op::average, {{1, 2}, {4, -7}}, {2.5, -2.5}));
  EXPECT_TRUE(gives<Z>(complex128, Op::product, {{1, 2}, {3, 4}}, {-5, 10}));
  // x * x is rounded, so a fused multiply-add would leave its error in the real part.
  const float x = 1 + 0x1p-23F;
  EXPECT_TRUE(gives<C>(complex64, Op::product, {{x, x}, {x, x}}, {0, 2 + 0x1p-21F}));
  // C's own product makes infinities of these.
  const float infinity = std::numeric_limits<float>::infinity();
  const float nan = std::numeric_limits<float>::quiet_NaN();
  EXPECT_TRUE(gives<C>(complex64, Op::product, {{infinity, infinity}, {1, 0}}, {nan, nan}));
}

/// A Located of four bytes, whose padding can be seen.
template <typename T>
struct Padded {
  T value;
  std::uint32_t padding;
  std::int64_t index;
};

TEST(Arithmetic, OfEqualValuesTheLowestIndexWinsAndPaddingIsCleared) {
  using I = Padded<std::int32_t>;
  const std::vector<I> values{{-3, 9, 8}, {5, 9, 6}, {-3, 9, 2}, {5, 9, 7}, {0, 9, -1}};
  EXPECT_TRUE(gives<I>(int32, Op::minloc, values, {-3, 0, 2}));
  EXPECT_TRUE(gives<I>(int32, Op::maxloc, values, {5, 0, 6}));
  EXPECT_TRUE(gives<I>(uint32, Op::maxloc, values, {-3, 0, 2}));
  EXPECT_TRUE(gives<I>(int32, Op::minloc, {{4, 9, -1}}, {4, 0, -1}));
}

TEST(Arithmetic, LocatedExtremesKeepNanAndOrderTheZeros) {
  using L = Located<double>;
  const double nan = std::numeric_limits<double>::quiet_NaN();
  for (const Op op : {Op::minloc, Op::maxloc}) {
    EXPECT_TRUE(gives<L>(float64, op, {{1, 0}, {-nan, 5}, {nan, 3}, {-1, 1}}, {nan, 3}));
  }
  EXPECT_TRUE(gives<L>(float64, Op::minloc, {{0.0, 0}, {-0.0, 1}}, {-0.0, 1}));
  EXPECT_TRUE(gives<L>(float64, Op::maxloc, {{-0.0, 0}, {0.0, 1}}, {0.0, 1}));
  EXPECT_TRUE(gives<L>(float64, Op::maxloc, {{-2, 0}, {-1, 1}}, {-1, 1}));
}

/// Puts the thread in the worst mode that a caller could: rounding up, and flushing subnormals.
class HostileMode {
 public:
  HostileMode() {
    std::fegetenv(&saved_);
    std::fesetround(FE_UPWARD);
#ifdef __x86_64__
    _mm_setcsr(_mm_getcsr() | 0x8040);
#else
    asm volatile("mrs x9, fpcr; orr x9, x9, #(1 << 24); msr fpcr, x9" ::: "x9");
#endif
  }
  HostileMode(const HostileMode&) = delete;
  HostileMode& operator=(const HostileMode&) = delete;
  ~HostileMode() { std::fesetenv(&saved_); }

  [[nodiscard]] static bool in_force() {
    const volatile float tiny = 0x1p-149F;
    const volatile float one = 1;
    const volatile float small = 0x1p-60F;
    return std::bit_cast<std::uint32_t>(tiny + tiny) == 0 && one + small > one;
  }

 private:
  std::fenv_t saved_{};
};

TEST(Arithmetic, IgnoresAndRestoresTheCallersFloatingPointMode) {
  const HostileMode mode;
  ASSERT_TRUE(HostileMode::in_force());
  EXPECT_TRUE(kernels_give<float>(float32, Op::sum, {0x1p-149F, 0x1p-149F}, 0x1p-148F));
  EXPECT_TRUE(kernels_give<float>(float32, Op::sum, {1, 0x1p-60F}, 1));
  EXPECT_TRUE(kernels_give<double>(float64, Op::average, {0x1p-1022, 0}, 0x1p-1023));
  EXPECT_TRUE(kernels_give<std::uint16_t>(float16, Op::sum, {1, 2}, 3));
  EXPECT_TRUE(kernels_give<std::uint16_t>(bfloat16, Op::sum, {1, 2}, 3));
  EXPECT_TRUE(HostileMode::in_force());
}

}  // namespace
}  // namespace standfast::kernels
