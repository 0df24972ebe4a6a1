// What the operators mean, by worked examples that hold the reference to account too.
#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cfenv>
#include <cstring>
#include <limits>
#include <numeric>
#include <random>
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
  reduce(target, {type, op, sources, output.size() / size_of(type), output.data()});
  return testing::with_one_nan(type, output);
}

/// Whether ranks that each hold many copies of their value get `result`, on every target.
template <typename T>
bool kernels_give(DataType type, Op op, const std::vector<T>& values, T result) {
  constexpr std::size_t kCopies = 67;
  std::vector<Bytes> inputs(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    inputs[i] = bytes_of(std::vector(kCopies, values[i]));
  }
  const Bytes expected = testing::with_one_nan(type, bytes_of(std::vector(kCopies, result)));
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

TEST(Arithmetic, OperatorsAreDefinedWhereTheyMakeSense) {
  for (std::size_t index = 0; index < detail::kOps.size(); ++index) {
    const auto op = static_cast<Op>(index);
    EXPECT_FALSE(can_reduce(byte, op));
    EXPECT_EQ(can_reduce(boolean, op), op != Op::average);
    for (const DataType type : {int8, uint8, int16, uint16, int32, uint32, int64, uint64}) {
      EXPECT_TRUE(can_reduce(type, op));
    }
    for (const DataType type : {float16, bfloat16, float32, float64}) {
      EXPECT_EQ(can_reduce(type, op), !name_of(op).starts_with("bit_"));
    }
  }
  EXPECT_FALSE(can_reduce(std::bit_cast<DataType>(std::uint8_t{200}), Op::sum));
  EXPECT_FALSE(can_reduce(float32, std::bit_cast<Op>(std::uint8_t{200})));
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
