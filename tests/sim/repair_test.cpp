// A protected loop ends with the bits of a run without faults, or gives up with the cause.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>

#include "sim/training.hpp"

namespace standfast::sim {
namespace {

using recovery::Replace;
using state::Stepper;
using ::testing::HasSubstr;

TEST(Repaired, AKillAtEveryMoment) {
  const sim::Setup setup{.seed = 3, .ranks = 3, .chunk_bytes = 1024};
  const std::map<int, Model> expected = fault_free(3, 2);
  int repaired = 0;
  for (std::size_t moment = 0;; ++moment) {
    for (const int victim : {0, 2}) {
      Training training(setup, 2);
      training.run_until_protected();
      if (!training.job.run(moment)) {
        EXPECT_GT(repaired, 500);
        return;
      }
      training.job.kill(Rank{victim});
      training.job.settle();
      // A rank is not replaced once the closing vote has passed, and that is the only exception.
      std::map<int, Model> due = expected;
      const bool closed = training.job.effects<recovery::Install>().empty();
      if (closed && !training.results.contains(victim)) due.erase(victim);
      ASSERT_TRUE(training.results == due) << "moment " << moment << ", rank " << victim;
      repaired += closed ? 0 : 1;
    }
  }
}

TEST(Repaired, FaultsUponFaultsFromManySeeds) {
  constexpr std::uint64_t kSteps = 6;
  std::size_t interrupted_repairs = 0;
  for (const std::size_t ranks : {2, 4, 5}) {
    const std::map<int, Model> expected = fault_free(ranks, kSteps);
    for (std::uint64_t seed = 0; seed < 100; ++seed) {
      Training training({.seed = seed, .ranks = ranks, .chunk_bytes = 1024}, kSteps);
      Job& job = training.job;
      training.run_until_protected();
      const std::size_t spared = seed % ranks;  // Someone must keep a good copy.
      for (int fault = 0; fault < 5; ++fault) {
        job.run(job.random()() % (ranks * ranks * 15));
        if (training.commits == kSteps) break;
        const Rank victim = rank_at((spared + 1 + (job.random()() % (ranks - 1))) % ranks);
        job.random()() % 5 == 0 ? job.freeze(victim) : job.kill(victim);
      }
      job.settle();
      ASSERT_TRUE(training.results == expected) << ranks << " ranks, seed " << seed;
      for (const Replace& replaced : job.effects<Replace>())
        EXPECT_NE(replaced.rank, rank_at(spared));
      interrupted_repairs +=
          job.effects<recovery::Install>().size() - job.effects<recovery::Recovered>().size();
    }
  }
  EXPECT_GT(interrupted_repairs, 100);
}

TEST(Repaired, EveryOriginalRankMayGoInTurn) {
  Training training({}, 8);
  for (const int victim : {1, 0, 3, 2}) {
    const std::size_t repairs = training.job.effects<recovery::Recovered>().size();
    training.run_until_protected();
    training.job.kill(Rank{victim});
    while (training.job.effects<recovery::Recovered>().size() == repairs)
      ASSERT_TRUE(training.job.step());
  }
  training.job.settle();
  EXPECT_TRUE(training.results == fault_free(4, 8));
}

TEST(Repaired, ARankThatHangsIsReplacedAtTheDeadline) {
  Training training({}, 3, [](Process& process, Stepper& loop, bool committed) {
    if (process.rank() == 1 && !process.replacement() && loop.step() == Step{1} && !committed) {
      process.pause(kForever);
    }
    return Status();
  });
  training.job.settle();
  EXPECT_TRUE(training.results == fault_free(4, 3));
  EXPECT_EQ(training.job.effects<recovery::Remove>().at(0).fault.cause,
            "missed the deadline of a collective");
}

TEST(Repaired, OneRanksStopEndsTheLoopOnAllEvenIfItDies) {
  const std::map<int, Model> expected = fault_free(4, 2);
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    Training training({.seed = seed, .chunk_bytes = 1024}, 9,
                      [](Process& process, Stepper& loop, bool committed) {
                        if (process.rank() == 2 && loop.step() == Step{1} && !committed)
                          loop.stop();
                        return Status();
                      });
    while (training.commits < 1) training.job.step();
    for (std::uint64_t wait = training.job.random()() % 400; wait > 0 && training.commits < 2;
         --wait) {
      training.job.step();
    }
    training.job.kill(Rank{2});
    training.job.settle();
    ASSERT_TRUE(training.results == expected) << "seed " << seed;
  }
}

Hook failing(int rank, std::optional<Step> step, bool after_commit) {
  return [=](Process& process, Stepper& loop, bool committed) -> Status {
    if (process.rank() != rank || committed != after_commit ||
        step.value_or(loop.step()) != loop.step())
      return {};
    return Error(ErrorKind::system, "raised ValueError: no");
  };
}

void expect_gave_up(Training& training, std::size_t survivors, const std::string& text) {
  training.job.settle();
  EXPECT_TRUE(training.results.empty());
  EXPECT_EQ(training.errors.size(), survivors);
  for (const auto& [rank, error] : training.errors) EXPECT_THAT(error, HasSubstr(text));
  EXPECT_THAT(training.job.effects<recovery::Unrepaired>().at(0).cause.text, HasSubstr(text));
}

TEST(GivingUp, TheSameFailureThreeTimesEndsTheJob) {
  // In one step before its commit, or after the commit of every step.
  for (const Hook& hook : {failing(1, Step{1}, false), failing(1, std::nullopt, true)}) {
    Training training({}, 9, hook);
    expect_gave_up(training, 3,
                   "raised ValueError: no, and there is no repair: it failed 3 times in a row");
    EXPECT_EQ(training.job.effects<Replace>().size(), 2);
  }
}

TEST(GivingUp, FailuresWithProgressBetweenThemAreForgiven) {
  Training training({}, 15, [](Process& process, Stepper& loop, bool committed) {
    return failing(1, Step{number(loop.step()) / 3 * 3}, true)(process, loop, committed);
  });
  training.job.settle();
  EXPECT_TRUE(training.results == fault_free(4, 15));
  EXPECT_EQ(training.job.effects<Replace>().size(), 5);
}

TEST(GivingUp, MaxRestartsCapsAllFaults) {
  Training training({.max_restarts = 0});
  training.run_until_protected();
  training.job.kill(Rank{3});
  expect_gave_up(
      training, 3,
      "rank 3 (host sim, pid 4) was killed, and there is no repair: --max-restarts is 0");
}

TEST(GivingUp, WhenNoCopyIsLeft) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    Training training({.seed = seed, .ranks = 2});
    training.run_until_protected();
    training.job.kill(Rank{0});
    while (training.job.effects<recovery::Install>().size() < seed % 2) training.job.step();
    training.job.kill(Rank{1});
    training.job.settle();
    EXPECT_TRUE(training.results.empty());
    EXPECT_THAT(training.job.effects<recovery::Unrepaired>().at(0).cause.text,
                HasSubstr("no rank with a good copy"));
  }
}

}  // namespace
}  // namespace standfast::sim
