#include "agent/binding.hpp"

#include <gtest/gtest.h>

namespace standfast::agent {
namespace {

using Shares = std::vector<os::Processors>;

/// Of four cores with two hardware threads each.
Shares shares(std::size_t ranks, std::size_t threads = 1) {
  const Shares cores{{0, 4}, {1, 5}, {2, 6}, {3, 7}};
  Shares all;
  while (all.size() < ranks) all.push_back(share_of(cores, all.size(), ranks, threads));
  return all;
}

TEST(Binding, RanksDivideWholeCoresWhileThereAreEnough) {
  EXPECT_EQ(shares(1), (Shares{{0, 4, 1, 5, 2, 6, 3, 7}}));
  EXPECT_EQ(shares(2), (Shares{{0, 4, 1, 5}, {2, 6, 3, 7}}));
  EXPECT_EQ(shares(3), (Shares{{0, 4, 1, 5}, {2, 6}, {3, 7}}));
}

TEST(Binding, MoreRanksDivideTheHardwareThreads) {
  EXPECT_EQ(shares(8), (Shares{{0}, {4}, {1}, {5}, {2}, {6}, {3}, {7}}));
}

TEST(Binding, NobodyIsBoundUnlessAllFit) {
  EXPECT_EQ(shares(9), Shares(9));
  EXPECT_EQ(shares(3, 3), Shares(3));
  EXPECT_EQ(shares(2, 4), shares(2));
}

}  // namespace
}  // namespace standfast::agent
