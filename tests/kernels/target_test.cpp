#include "kernels/target.hpp"

#include <gtest/gtest.h>

#include <array>
#include <thread>

namespace standfast::kernels {
namespace {

TEST(ScopedTarget, ChoosesTheTargetOfEveryThreadWhileItLives) {
  const Target outer = *supported_targets().back();
  {
    const ScopedTarget outer_scope(outer);
    for (const Target* inner : supported_targets()) {
      const ScopedTarget inner_scope(*inner);
      std::thread([&] { EXPECT_EQ(&best_target(), inner); }).join();
    }
    EXPECT_EQ(&best_target(), &outer);
  }
  EXPECT_EQ(&best_target(), supported_targets().front());
}

TEST(ScopedTarget, DecidesWhichLoopsAReductionRuns) {
  Target crooked = best_target();
  auto& row = crooked.kernels[static_cast<std::size_t>(DataType::uint8)];
  row[static_cast<std::size_t>(Op::sum)] = row[static_cast<std::size_t>(Op::product)];
  const auto three_and_three = [] {
    const std::byte three{3};
    const std::array inputs{&three, &three};
    std::byte result{};
    reduce({DataType::uint8, Op::sum, inputs, 1, &result});
    return std::to_integer<int>(result);
  };
  EXPECT_EQ(three_and_three(), 6);
  const ScopedTarget scope(crooked);
  EXPECT_EQ(three_and_three(), 9);
}

}  // namespace
}  // namespace standfast::kernels
