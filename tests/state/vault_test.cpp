#include "state/vault.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "base/limits.hpp"
#include "os/memory.hpp"
#include "os/sparse.hpp"

namespace standfast::state {
namespace {

using ::testing::ElementsAre;

Own own(int value) {
  return {Bytes(100, static_cast<std::byte>(value)), static_cast<std::uint64_t>(value),
          value % 2 == 1};
}

class Vaults : public ::testing::Test {
 protected:
  /// Damages the entry that holds `value`, as a writer does that dies half way over it.
  void tear(int value) {
    const Bytes wanted = own(value).bytes;
    for (std::size_t next = 0;;) {
      const auto written = os::first_written(file, {next, Vault::kSnapshotsOffset}, limits::kMiB);
      if (!written) FAIL() << "no entry holds " << value;
      next = written->offset + written->size;
      Bytes held(written->size);
      ASSERT_TRUE(os::read_at(file, written->offset, held));
      if (const auto entry = std::ranges::search(held, wanted); !entry.empty()) {
        entry.front() = std::byte{0};
        os::write_at(file, written->offset, held).value();
        return;
      }
    }
  }

  os::Fd file = os::make_memory_file("vault", 0).value();
  Vault writer{file.duplicate()};
  Vault successor{file.duplicate()};
};

TEST_F(Vaults, KeepTheLastTwoSteps) {
  EXPECT_FALSE(successor.load(Step{0}).ok());
  for (const int step : {0, 1, 2}) writer.save(static_cast<Step>(step), own(10 + step)).value();
  EXPECT_FALSE(successor.load(Step{0}).ok());
  EXPECT_EQ(successor.load(Step{1}).value(), own(11));
  EXPECT_EQ(successor.load(Step{2}).value(), own(12));
}

TEST_F(Vaults, AnAmendmentCountsOnlyIfItIsWhole) {
  writer.save(Step{4}, own(1)).value();
  writer.amend(Step{4}, own(2)).value();
  EXPECT_EQ(successor.load(Step{4}).value(), own(2));
  tear(2);
  EXPECT_EQ(successor.load(Step{4}).value(), own(1));
  tear(1);
  EXPECT_FALSE(successor.load(Step{4}).ok());
}

TEST_F(Vaults, ListTheStepsThatAreWhole) {
  EXPECT_THAT(successor.steps(), ElementsAre());
  writer.save(Step{7}, own(1)).value();
  writer.save(Step{8}, own(2)).value();
  writer.amend(Step{8}, own(3)).value();
  EXPECT_THAT(successor.steps(), ElementsAre(Step{7}, Step{8}));
  tear(1);
  EXPECT_THAT(successor.steps(), ElementsAre(Step{8}));
}

TEST_F(Vaults, AResetForgetsAllStepsAndKeepsTheRecord) {
  writer.save_record(Bytes(5)).value();
  writer.save(Step{7}, own(1)).value();
  writer.save(Step{8}, own(2)).value();
  writer.amend(Step{8}, own(3)).value();
  writer.reset(Step{8}, own(4)).value();
  EXPECT_THAT(successor.steps(), ElementsAre(Step{8}));
  EXPECT_EQ(successor.load(Step{8}).value(), own(4));
  EXPECT_EQ(successor.load_record(), Bytes(5));
}

TEST_F(Vaults, RefuseStatePastTheLimitAndKeepWhatTheyHad) {
  writer.save(Step{0}, own(1)).value();
  EXPECT_EQ(writer.save(Step{2}, {Bytes(limits::kOwnStateBytes + 1)}).error().message(),
            "per-rank state has 67108865 bytes, and the limit is 64 MiB");
  EXPECT_EQ(successor.load(Step{0}).value(), own(1));
}

}  // namespace
}  // namespace standfast::state
