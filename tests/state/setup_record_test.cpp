#include "state/setup_record.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/limits.hpp"

namespace standfast::state {
namespace {

using ::testing::EndsWith;

/// A broadcast from this rank.
engine::Operation sending(std::vector<int>& data, Replay replay = Replay::restore) {
  return {wire::Kind::broadcast, {.output = data, .options = {.replay = replay}}, {Rank{0}, 2}};
}

Replayer after_sending(std::vector<int> data, Replay replay = Replay::restore) {
  Recorder recorder;
  recorder.note(0, sending(data, replay));
  return Replayer(recorder.record());
}

TEST(SetupRecord, ARootGetsWhatItsPredecessorSent) {
  std::vector<int> seed{2};
  Replayer replayer = after_sending({1});
  EXPECT_TRUE(replayer.replay(0, sending(seed)).ok());
  EXPECT_EQ(seed[0], 1);
  EXPECT_THAT(replayer.replay(0, sending(seed)).error().message(),
              EndsWith("ran none before the loop"));
}

TEST(SetupRecord, EachGroupHasAnOrderOfItsOwn) {
  Recorder recorder;
  for (const int value : {1, 2, 3}) {
    std::vector<int> data{value};
    recorder.note(value % 2, sending(data));
  }
  Replayer replayer(recorder.record());
  for (const int value : {2, 1, 3}) {
    std::vector<int> data{0};
    replayer.replay(value % 2, sending(data)).value();
    EXPECT_EQ(data[0], value);
  }
}

TEST(SetupRecord, VerifyRefusesAnotherValue) {
  std::vector<int> value{2};
  EXPECT_THAT(after_sending({1}).replay(0, sending(value, Replay::verify)).error().message(),
              EndsWith("has another value than its predecessor sent"));
  EXPECT_TRUE(after_sending({2}).replay(0, sending(value, Replay::verify)).ok());
}

TEST(SetupRecord, AnotherCallIsRefused) {
  std::vector<int> pair{1, 2};
  EXPECT_EQ(after_sending({1}).replay(0, sending(pair)).error().message(),
            "a replacement cannot repeat set-up collective #1 (broadcast of 2 int32): its "
            "predecessor ran broadcast of 1 int32");
}

TEST(SetupRecord, BestEffortDataIsRestoredIfItFits) {
  std::vector<int> fresh{2};
  EXPECT_TRUE(
      after_sending({1}, Replay::best_effort).replay(0, sending(fresh, Replay::best_effort)).ok());
  EXPECT_EQ(fresh[0], 1);
}

TEST(SetupRecord, OnlyBestEffortDataMayPassTheLimit) {
  const std::vector<int> weights((limits::kRecordBytes / sizeof(int)) + 1, 1);
  std::vector<int> fresh(weights.size(), 2);
  EXPECT_TRUE(after_sending(weights, Replay::best_effort)
                  .replay(0, sending(fresh, Replay::best_effort))
                  .ok());
  EXPECT_THAT(after_sending(weights).replay(0, sending(fresh)).error().message(),
              ::testing::HasSubstr("the limit of 4096 calls or 16 MiB"));
  EXPECT_EQ(fresh.back(), 2);
}

}  // namespace
}  // namespace standfast::state
