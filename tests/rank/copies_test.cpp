#include "rank/copies.hpp"

#include <gtest/gtest.h>

#include <cstring>

namespace standfast::rank {
namespace {

using channel::PeerId;

constexpr std::size_t kStaged = offsetof(Copy, panel) + offsetof(transport::Panel, staged);

class Frames : public ::testing::Test {
 protected:
  static Bytes frame(std::uint64_t group, std::uint64_t offset, std::uint64_t word) {
    const Patch patch{GroupId{group}, offset};
    Bytes bytes(sizeof patch + sizeof word);
    std::memcpy(bytes.data(), &patch, sizeof patch);
    std::memcpy(&bytes[sizeof patch], &word, sizeof word);
    return bytes;
  }
  void stage(std::uint64_t group, std::uint64_t peer, std::uint64_t rounds) {
    copies.apply(PeerId{peer}, frame(group, kStaged, rounds)).value();
  }
  std::uint64_t staged(std::uint64_t group, std::uint64_t peer) {
    return copies.of(GroupId{group}, PeerId{peer}).value()->panel.staged.read();
  }

  Copies copies;
};

TEST_F(Frames, ThatComeBeforeTheirGroupAreKeptForTheirSenderAlone) {
  stage(5, 1, 7);
  EXPECT_EQ(staged(5, 1), 7);
  EXPECT_EQ(staged(5, 2), 0);
  EXPECT_EQ(staged(6, 1), 0);
}

TEST_F(Frames, ThatAreStaleAreDropped) {
  const std::shared_ptr<Copy> before_repair = copies.of(GroupId{2}, PeerId{1}).value();
  copies.retire_before(GroupId{3});
  copies.retire(GroupId{4});
  for (const std::uint64_t group : {2, 3, 4}) stage(group, 1, 7);
  EXPECT_EQ(before_repair->panel.staged.read(), 0);
  EXPECT_EQ(staged(2, 1), 0);
  EXPECT_EQ(staged(3, 1), 7);
  EXPECT_EQ(staged(4, 1), 0);
}

TEST_F(Frames, ForEndlessUnknownGroupsPushOutOnlyTheirLike) {
  constexpr std::uint64_t kLast = 5 * limits::kGroups;
  EXPECT_EQ(staged(1, 1), 0);
  for (std::uint64_t group = 1; group <= kLast; ++group) stage(group, 1, 7);
  EXPECT_EQ(staged(1, 1), 7);
  EXPECT_EQ(staged(2, 1), 0);
  EXPECT_EQ(staged(kLast, 1), 7);
}

TEST_F(Frames, ThatLeadOutsideACopyAreRefused) {
  EXPECT_FALSE(copies.apply(PeerId{1}, Bytes(sizeof(Patch) - 1)).ok());
  for (const std::uint64_t offset : {0UL, sizeof(Copy) - 7, sizeof(Copy) + 1, ~0UL - 3})
    EXPECT_FALSE(copies.apply(PeerId{1}, frame(1, offset, 7)).ok()) << offset;
  EXPECT_TRUE(copies.apply(PeerId{1}, frame(1, sizeof(Copy) - 8, 7)).ok());
}

TEST_F(Frames, HaveAPlaceOnlyInsideALivingCopy) {
  const auto place = [&](std::uint64_t group, std::uint64_t offset, std::size_t bytes) {
    const Bytes head = frame(group, offset, 0);
    return copies.place(PeerId{1}, std::span(head).first(sizeof(Patch)), bytes);
  };
  const std::shared_ptr<Copy> copy = copies.of(GroupId{1}, PeerId{1}).value();
  EXPECT_EQ(static_cast<void*>(place(1, kStaged, 100).get()), &copy->panel.staged);
  EXPECT_EQ(place(1, sizeof(Copy) - 99, 100), nullptr);
  EXPECT_EQ(place(1, 0, 100), nullptr);
  EXPECT_EQ(place(2, kStaged, 100), nullptr);
  copies.retire(GroupId{1});
  EXPECT_EQ(place(1, kStaged, 100), nullptr);
}

}  // namespace
}  // namespace standfast::rank
