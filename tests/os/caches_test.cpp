#include "os/caches.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>

#include "engine/costs.hpp"

namespace standfast::os {
namespace {

using limits::kKiB;
using limits::kMiB;

class Caches : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(folder_); }

  void describe(int processor, int index, int level, const char* type, const char* size,
                const std::string& sharers) const {
    const auto cache = folder_ / fmt::format("cpu{}/cache/index{}", processor, index);
    std::filesystem::create_directories(cache);
    std::ofstream(cache / "level") << level << '\n';
    std::ofstream(cache / "type") << type << '\n';
    std::ofstream(cache / "size") << size << '\n';
    std::ofstream(cache / "shared_cpu_list") << sharers << '\n';
  }

  [[nodiscard]] wire::Caches read(std::size_t ranks, const Processors& processors) const {
    return caches_for(ranks, processors, folder_);
  }

 private:
  std::filesystem::path folder_ = testing::TempDir() + fmt::format("caches-{}", ::getpid());
};

TEST_F(Caches, RanksShareTheLastLevelAndCountOnTheSmallestCore) {
  for (const int processor : {0, 1, 2, 3}) {
    const std::string own = std::to_string(processor);
    describe(processor, 0, 1, "Data", processor == 3 ? "32K" : "48K", own);
    describe(processor, 1, 1, "Instruction", "16K", own);
    describe(processor, 2, 2, "Unified", "2048K", own);
    describe(processor, 3, 3, "Unified", "32768K", processor < 2 ? "0-1" : "2-3");
  }
  EXPECT_EQ(read(4, {0, 1, 2, 3}).fields(), std::tuple(32 * kKiB, 2 * kMiB, 16 * kMiB));
  EXPECT_EQ(read(4, {0, 1}).fields(), std::tuple(48 * kKiB, 2 * kMiB, 8 * kMiB));
}

TEST_F(Caches, AKernelThatSaysNothingLeavesTheDefaults) {
  const wire::Caches defaults;
  EXPECT_EQ(read(8, {0, 1}).fields(), defaults.fields());
}

TEST(Costs, FollowTheCaches) {
  using engine::costs::chunk_bytes;
  const wire::Caches small{32 * kKiB, 256 * kKiB, 2 * kMiB};
  const wire::Caches large{128 * kKiB, 4 * kMiB, 64 * kMiB};
  EXPECT_EQ(chunk_bytes(small, 2), 16 * kKiB);
  EXPECT_EQ(chunk_bytes(small, 64), 8 * kKiB);
  EXPECT_EQ(chunk_bytes(large, 2), 128 * kKiB);
  EXPECT_EQ(chunk_bytes(large, 8), 64 * kKiB);
  EXPECT_TRUE(engine::costs::streams(small, 4 * kMiB));
  EXPECT_FALSE(engine::costs::streams(large, 4 * kMiB));
}

}  // namespace
}  // namespace standfast::os
