#include "state/snapshots.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <deque>
#include <fstream>
#include <map>

#include "agent/vaults.hpp"
#include "os/headroom.hpp"
#include "os/mapping.hpp"
#include "os/memory.hpp"
#include "os/system.hpp"
#include "state/noise.hpp"

namespace standfast::state {
namespace {

using limits::kKiB;
using limits::kMiB;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::StartsWith;

constexpr Rank kRank{1};

wire::Stamp at(std::uint64_t step) { return {ViewId{1}, Step{step}}; }

/// Of a rank that keeps every array but the first.
Portion lend(std::span<const std::span<const std::byte>> arrays, std::uint64_t step) {
  Part part{"set", 0, 1, noise(9, step), {{"other", DataType::byte, {5}, 5}}, {Rank{0}}, {{}}};
  for (const auto array : arrays) {
    part.labels.push_back(
        {std::to_string(part.data.size()), DataType::byte, {array.size()}, array.size()});
    part.keepers.push_back(kRank);
    part.data.push_back(array);
  }
  return {kRank, {noise(20, step), step, true, false}, {part}};
}

/// Its bytes follow from the step.
Portion sample(std::uint64_t step, std::size_t bytes = 1000) {
  const auto memory = std::make_shared<const Bytes>(noise(bytes, step));
  const std::span all(*memory);
  Portion portion = lend(std::array{all.first(3), all.first(0), all.subspan(3)}, step);
  portion.memory = memory;
  return portion;
}

void expect_sample(const Snapshots& snapshots, std::uint64_t step, std::size_t bytes = 1000) {
  const Portion found = snapshots.open(at(step)).value();
  const Portion taken = sample(step, bytes);
  EXPECT_EQ(found.own, taken.own);
  EXPECT_EQ(found.parts.at(0).fields(), taken.parts[0].fields());
  EXPECT_TRUE(std::ranges::equal(found.parts[0].data, taken.parts[0].data, std::ranges::equal));
}

std::size_t memory_of(const os::Fd& file) {
  struct stat facts{};
  ::fstat(file.get(), &facts);
  return static_cast<std::size_t>(facts.st_blocks) * 512;
}

class Snapshot : public ::testing::Test {
 protected:
  os::Fd file = os::make_memory_file("vault", 0).value();
  Vault vault{file.duplicate()};
  Snapshots writer{vault};
  Snapshots successor{vault};
};

TEST_F(Snapshot, IsOpenedFromTheFileAloneAndOutlivesItsReader) {
  EXPECT_THAT(successor.list(), IsEmpty());
  for (const std::uint64_t step : {1, 2, 3}) writer.take(at(step), sample(step), {}).value();
  EXPECT_THAT(successor.list(), ElementsAre(at(2), at(3)));
  expect_sample(successor, 2);
  expect_sample(writer, 3);
  EXPECT_EQ(successor.open(at(1)).error().message(), "no snapshot is kept for step 1 of view 1");
  const Portion portion = Snapshots(vault).open(at(3)).value();
  EXPECT_TRUE(std::ranges::equal(portion.parts[0].data[1], noise(3, 3)));
}

TEST_F(Snapshot, ThatIsToBeKeptOutlastsNewerOnes) {
  writer.take(at(1), sample(1), {}).value();
  writer.take(at(2), sample(2), at(1)).value();
  successor.take(at(3), sample(3), at(1)).value();
  EXPECT_THAT(writer.list(), ElementsAre(at(1), at(3)));
  expect_sample(writer, 1);
}

TEST_F(Snapshot, ThatIsTakenAgainIsListedOnceAndTheLaterCounts) {
  writer.take(at(1), sample(1, 50), {}).value();
  writer.take(at(1), sample(1), at(1)).value();
  EXPECT_THAT(successor.list(), ElementsAre(at(1)));
  expect_sample(successor, 1);
}

TEST_F(Snapshot, MayGrowPastWhatWasReservedAndShrink) {
  writer.reserve(kMiB).value();
  EXPECT_GE(memory_of(file), 2 * kMiB);
  EXPECT_THAT(successor.list(), IsEmpty());
  std::uint64_t step = 0;
  for (const std::size_t bytes : {kKiB, (5 * kMiB) + 1, kMiB + 70, kKiB}) {
    ++step;
    writer.take(at(step), sample(step, bytes), at(step - 1)).value();
    expect_sample(successor, step, bytes);
  }
  expect_sample(writer, 3, kMiB + 70);
}

TEST_F(Snapshot, ThatOutgrowsTheHostIsRefusedAndTheOthersStay) {
  constexpr std::size_t kHuge = 1000 * kKiB * kMiB;
  if (os::headroom().bytes > kHuge) GTEST_SKIP() << "this host has the memory";
  for (const std::uint64_t step : {1, 2}) writer.take(at(step), sample(step), {}).value();
  const std::shared_ptr<std::byte> zeros = os::map_zeros(kKiB * kMiB).value();
  const std::vector arrays(1000, std::span<const std::byte>(zeros.get(), kKiB * kMiB));
  EXPECT_THAT(writer.take(at(3), lend(arrays, 3), at(2)).error().message(),
              StartsWith("a snapshot of 1000.0 GiB needs another 1000.0 GiB of memory, and only "));
  EXPECT_EQ(writer.reserve(2 * Slot::kBytes).error().message(),
            "a snapshot of 2.0 TiB is more than the limit of 1 TiB for a rank");
  EXPECT_LT(memory_of(file), 16 * kMiB);
  expect_sample(successor, 1);
  expect_sample(successor, 2);
}

TEST_F(Snapshot, IsRefusedUnderALimitOnFiles) {
  rlimit limit{};
  ::getrlimit(RLIMIT_FSIZE, &limit);
  const rlimit low{kKiB * kMiB, limit.rlim_max};
  ::setrlimit(RLIMIT_FSIZE, &low);
  const Status taken = writer.take(at(1), sample(1), {});
  ::setrlimit(RLIMIT_FSIZE, &limit);
  EXPECT_THAT(taken.error().message(), ::testing::EndsWith("`ulimit -f` allows 1073741824"));
}

TEST_F(Snapshot, WithAFlippedByteAnywhereIsNeverLoadedAndThenAbsent) {
  constexpr std::size_t kBody = Vault::kSnapshotsOffset + (64 * kKiB);
  // The seal, the two arrays, the index, and the mark.
  const std::map<std::size_t, std::size_t> stretches{
      {Vault::kSnapshotsOffset, 64},
      {kBody, 3},
      {kBody + 64, 128 + 64},
      {Vault::kSnapshotsOffset + Slot::kBytes - (64 * kKiB), sizeof(Slot::Mark)}};
  for (const auto& [begin, size] : stretches) {
    for (std::size_t offset = begin; offset < begin + size; ++offset) {
      os::extend(file, 0).value();
      Snapshots(vault).take(at(1), sample(1, 3 + 128), {}).value();
      expect_sample(successor, 1, 3 + 128);
      Bytes held(1);
      ASSERT_TRUE(os::read_at(file, offset, held));
      os::write_at(file, offset, Bytes{held[0] ^ std::byte{0x10}}).value();
      EXPECT_FALSE(successor.open(at(1)).ok()) << offset;
      ASSERT_THAT(successor.list(), IsEmpty()) << offset;
    }
  }
}

TEST(SnapshotRoom, TheRefusalStatesTheCost) {
  EXPECT_TRUE(Snapshots::check_room(kMiB, 2, true).ok());
  EXPECT_THAT(Snapshots::check_room(Slot::kBytes / 2, 512, true).error().message(),
              StartsWith("snapshots need 1024.0 TiB of this host's memory: two of 512.0 GiB for "
                         "each of 512 ranks, and as many copies for another host, and only "));
}

TEST(SnapshotRoom, IsTheLeastOfTheMachinesAndOfEveryCgroupAbove) {
  const auto root = std::filesystem::temp_directory_path() / os::random_name();
  const auto put = [&](const std::filesystem::path& name, const char* text) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
    const os::Headroom room = os::headroom(root);
    return std::to_string(room.bytes) + room.cgroup;
  };
  EXPECT_EQ(put("proc/meminfo", "MemFree: 1 kB\nMemAvailable:   10 kB\n"), "10240");
  put("proc/self/cgroup", "4:memory:/unseen\n3:cpu:/\n0::/job/step\n");
  EXPECT_EQ(put("sys/fs/cgroup/job/step/memory.max", "max\n"), "10240");
  put("sys/fs/cgroup/job/memory.max", "9000\n");
  put("sys/fs/cgroup/job/memory.current", "5000\n");
  EXPECT_EQ(put("sys/fs/cgroup/job/memory.stat", "shmem 7\ninactive_file 300\nactive_file 20\n"),
            "4320/job");
  put("sys/fs/cgroup/memory/memory.limit_in_bytes", "3000\n");
  EXPECT_EQ(put("sys/fs/cgroup/memory/memory.usage_in_bytes", "3100\n"), "0/");
  std::filesystem::remove_all(root);
}

/// A rank's vault, its agent, and the agent of a second host.
class Buddy : public ::testing::Test {
 protected:
  static constexpr HostId kHome{1};
  static constexpr HostId kAway{2};
  static constexpr std::size_t kBytes = (4 * kMiB) + (300 * kKiB);  // More than is ever in flight.

  agent::Vaults::Listener listener() {
    return {[this](HostId to, const agent::Pacer::Maker& make) { frames.emplace_back(to, make()); },
            [](Rank /*rank*/) {}, [](const Error& error) { ADD_FAILURE() << error.message(); }};
  }

  Vault::Courier courier() {
    return {[this](std::size_t offset, std::size_t size) {
              home.deposit(kRank, offset, size, [this] { ++held; });
            },
            [this] {
              while (held == 0 && deliver()) continue;
              EXPECT_GT(held--, 0);
              return Status();
            }};
  }

  bool deliver() {
    if (frames.empty()) return false;
    EXPECT_LE(frames.size(), 16);
    const auto [to, frame] = std::move(frames.front());
    frames.pop_front();
    to == kAway ? away.receive(kHome, frame) : home.receive(kAway, frame);
    return true;
  }

  /// Whenever the copying might have ended, what the other host lists is right.
  void deliver_all_and_watch() {
    for (std::vector<wire::Stamp> last; deliver();) {
      const std::vector<wire::Stamp> listed = copy.list();
      if (listed == std::exchange(last, listed)) continue;
      for (const wire::Stamp stamp : listed) EXPECT_TRUE(copy.open(stamp).ok());
    }
  }

  std::deque<std::pair<HostId, Bytes>> frames;
  int held = 0;
  agent::Vaults home{listener()};
  agent::Vaults away{listener()};
  Vault vault{home.file(kRank).duplicate(), courier()};
  Vault copied_vault{away.file(kRank).duplicate()};
  Snapshots writer{vault};
  Snapshots copy{copied_vault};
};

TEST_F(Buddy, ListsASnapshotOnlyOnceItHasAllAndForgetsTheOldOneFirst) {
  home.guard(kRank, kAway, [] {});
  for (const std::uint64_t step : {1, 2}) writer.take(at(step), sample(step, kBytes), {}).value();
  writer.take(at(3), sample(3, kBytes), at(2)).value();
  EXPECT_THAT(copy.list(), ElementsAre(at(1), at(2)));
  deliver();
  EXPECT_THAT(copy.list(), ElementsAre(at(2)));
  deliver_all_and_watch();
  EXPECT_THAT(copy.list(), ElementsAre(at(2), at(3)));
  expect_sample(copy, 3, kBytes);
}

TEST_F(Buddy, ThatIsNewListsNothingThatWasOverwrittenAsItWasCopied) {
  for (const std::uint64_t step : {1, 2}) writer.take(at(step), sample(step, kBytes), {}).value();
  vault.await_buddy().value();
  bool copied = false;
  home.guard(kRank, kAway, [&] { copied = true; });
  writer.take(at(3), sample(3, kBytes), at(2)).value();
  deliver_all_and_watch();
  EXPECT_TRUE(copied);
  EXPECT_THAT(copy.list(), ElementsAre(at(2), at(3)));
}

TEST_F(Buddy, GivesBackTheMemoryOfWhatIsDropped) {
  home.guard(kRank, kAway, [] {});
  writer.take(at(1), sample(1, 3 * kBytes), {}).value();
  vault.await_buddy().value();
  const std::size_t before = memory_of(copied_vault.file());
  Snapshots(vault).drop();
  vault.await_buddy().value();
  EXPECT_THAT(writer.list(), IsEmpty());
  EXPECT_THAT(copy.list(), IsEmpty());
  for (const Vault* each : {&vault, &copied_vault})
    EXPECT_LE(memory_of(each->file()), before - (2 * kBytes));
}

TEST_F(Buddy, IsHandedAVaultWithAStretchThatIsOnlyReserved) {
  writer.reserve(kMiB).value();
  writer.take(at(1), sample(1), {}).value();
  home.begin_tenure(kRank, Tenure{1});
  home.hand_over(kRank, kAway);
  deliver_all_and_watch();
  EXPECT_TRUE(away.has_arrived(kRank, Tenure{1}));
  EXPECT_THAT(copy.list(), ElementsAre(at(1)));
  // A piece may span a small hole.
  EXPECT_LE(memory_of(copied_vault.file()), memory_of(vault.file()) + (512 * kKiB));
}

}  // namespace
}  // namespace standfast::state
