// An interlude is a transaction of its own: it takes effect once, on all ranks, whoever dies when.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <string>
#include <vector>

#include "sim/cluster.hpp"
#include "sim/job.hpp"

namespace standfast::sim {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

struct Tally {
  std::uint64_t shared = 1;
  std::uint64_t own = 0;

  bool operator==(const Tally&) const = default;
};

/// Every transaction stirs both numbers, so the end shows one that was lost or took effect twice.
struct Stirrer {
  Program program() {
    return [this](Process& process) { play(process); };
  }

  void play(Process& process) {
    Tally tally{.own = static_cast<std::uint64_t>(process.rank())};
    Memory state;
    state.replicated(tally.shared).per_rank(tally.own);
    state::Stepper loop = process.protect(state, {.snapshot_every = snapshot_every});
    const Status status = loop.run(steps, [&] {
      const std::string name = std::to_string(number(loop.step())) +
                               (loop.interlude() ? std::string(1, "abc"[*loop.interlude()]) : "");
      tally.own = (tally.own * 6364136223846793005U) + std::hash<std::string>()(name);
      std::uint64_t sum = tally.own;
      Status reduced = process.run({Collective::allreduce, std::span(&sum, 1), std::span(&sum, 1)});
      if (name == stop_at && process.rank() == 1) loop.stop();
      if (!reduced.ok() || !loop.commit()) return reduced;
      process.pause();
      tally.shared = (tally.shared * 31) + sum;
      commits[process.rank()].push_back(name);
      return reduced;
    });
    if (status.ok()) results[process.rank()] = tally;
  }

  Steps steps{.total = 3, .interludes = {{.every_steps = 2}, {.every_steps = 1}}};
  std::uint64_t snapshot_every = 0;
  std::string stop_at{};
  std::map<int, Tally> results{};
  std::map<int, std::vector<std::string>> commits{};
};

Stirrer run_clean(Stirrer stirrer, std::size_t ranks = 3) {
  Job({.ranks = ranks}, stirrer.program()).settle();
  EXPECT_EQ(stirrer.results.size(), ranks);
  return stirrer;
}

TEST(Interludes, RunWhenDueAndAfterTheLastStep) {
  const Steps steps{.total = 5, .start = 1, .interludes = {{.every_steps = 2}, {0, 9}, {}}};
  EXPECT_THAT(run_clean({steps}).commits.at(0),
              ElementsAre("1", "1a", "2", "2b", "3", "3a", "4", "4a", "4b", "4c"));
}

TEST(Interludes, NoneRunsWithoutAStepBeforeIt) {
  EXPECT_THAT(run_clean({{.total = 4, .start = 4, .interludes = {{2}}}}).commits, IsEmpty());
}

TEST(Interludes, AStopInOneMakesItsStepTheLast) {
  EXPECT_THAT(run_clean({.stop_at = "0b"}).commits.at(0), ElementsAre("0", "0b", "0a"));
}

TEST(Interludes, TooManyOrUnequalOnesAreRefused) {
  for (const std::size_t count : {65, 1}) {
    std::vector<std::string> errors;
    Job({.ranks = 2}, [&](Process& process) {
      Memory state;
      const std::vector<Interlude> interludes(process.rank() == 1 ? count : 0);
      const Status begun = process.protect(state).begin({.total = 1, .interludes = interludes});
      if (!begun.ok()) errors.push_back(begun.error().message());
    }).settle();
    const auto names_cause = ::testing::HasSubstr(count == 1 ? "intervals" : "at most 64");
    EXPECT_THAT(errors, ElementsAre(names_cause, names_cause));
  }
}

void kill_at_every_moment(const Stirrer& plan) {
  const Stirrer clean = run_clean(plan);
  int repaired = 0;
  for (std::size_t moment = 0;; ++moment) {
    Stirrer stirrer = plan;
    Job job({.seed = moment % 3, .ranks = 3}, stirrer.program());
    job.run_until([&] { return job.protecting(); });
    if (!job.run(moment)) break;
    const int victim = static_cast<int>(moment % 2);
    job.kill(Rank{victim});
    if (moment % 5 == 0 && job.run(20 + (job.random()() % 200))) job.kill(Rank{1 - victim});
    job.settle();
    if (job.effects<recovery::Install>().empty()) continue;  // The closing vote had passed.
    ASSERT_TRUE(stirrer.results.contains(2)) << "moment " << moment;
    for (const auto& [rank, tally] : stirrer.results)
      ASSERT_EQ(tally, clean.results.at(rank)) << "moment " << moment << ", rank " << rank;
    if (plan.snapshot_every == 0) {
      ASSERT_EQ(stirrer.commits.at(2), clean.commits.at(2)) << "moment " << moment;
    }
    repaired += stirrer.results.size() == 3 ? 1 : 0;
  }
  EXPECT_GT(repaired, 100);
}

TEST(Interludes, AKillAtEveryMoment) { kill_at_every_moment({}); }
TEST(Interludes, AKillAtEveryMomentOfAStop) { kill_at_every_moment({.stop_at = "1b"}); }
TEST(Interludes, AKillAtEveryMomentWithSnapshots) { kill_at_every_moment({.snapshot_every = 1}); }

TEST(Interludes, AHostLostAtEveryMoment) {
  const Stirrer clean = run_clean({});
  int repaired = 0;
  for (std::size_t moment = 0;; moment += 3) {
    Stirrer stirrer;
    Cluster cluster({.seed = moment, .hosts = 3, .berths = 1}, stirrer.program());
    for (std::uint32_t node = 0; node < 3; ++node) cluster.start(node);
    const Host& standby = cluster.start({});
    cluster.run_until([&] { return cluster.protecting() && standby.delegate.admitted(); });
    if (!cluster.run(moment) || stirrer.commits[0].size() + 1 >= clean.commits.at(0).size()) break;
    std::next(cluster.hosts.begin(), static_cast<int>(moment / 3 % 3))->kill();
    cluster.settle();
    ASSERT_THAT(cluster.audit.findings, IsEmpty()) << "moment " << moment;
    ASSERT_EQ(stirrer.results, clean.results) << "moment " << moment;
    ++repaired;
  }
  EXPECT_GT(repaired, 30);
}

}  // namespace
}  // namespace standfast::sim
