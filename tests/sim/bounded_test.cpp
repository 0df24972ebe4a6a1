// A wait for a rank that does not come ends in time, and says who that is and what it is doing.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <list>
#include <set>

#include "sim/job.hpp"

namespace standfast::sim {
namespace {

using ::testing::ElementsAre;
using ::testing::EndsWith;

/// After an allreduce, all ranks but the last run a barrier.
struct Without {
  explicit Without(const std::function<void(Process&)>& last_rank, Options options = {}) {
    std::vector<Error> errors;
    Job job({}, [&](Process& process) {
      std::vector<float> data(3);
      process.run({Collective::allreduce, data, data, Op::sum, 0, {"loss"}}).value();
      if (process.rank() == 3) {
        last_rank(process);
        return;
      }
      errors.push_back(process.run({.options = options}).error());
    });
    while (errors.size() < 3 && job.step()) elapsed = job.elapsed();
    EXPECT_EQ(errors, std::vector(3, errors.at(0)));
    EXPECT_THAT(errors.at(0).ranks(), ElementsAre(3));
    error = errors.at(0);
    for (const recovery::Warn& warning : job.effects<recovery::Warn>())
      warnings.push_back(warning.text);
  }

  Error error{ErrorKind::system, ""};
  Duration elapsed{};
  std::vector<std::string> warnings;
};

void dawdle(Process& process) { process.pause(2 * kTimeout); }

TEST(Bounded, ARankThatLeavesIsNamedAtOnce) {
  const Without run([](Process&) {});
  EXPECT_EQ(run.error.message(),
            "barrier #2 on group \"world\" failed: rank 3 (host sim, pid 4) left the job");
  EXPECT_EQ(run.elapsed, Duration::zero());
}

TEST(Bounded, AnAbortIsNamedAtOnce) {
  const Without run([](Process& process) {
    process.world().engine.abort("gave up");
    dawdle(process);
  });
  EXPECT_EQ(run.error.kind(), ErrorKind::aborted);
  EXPECT_THAT(run.error.message(), EndsWith("rank 3 (host sim, pid 4) gave up"));
}

TEST(Bounded, ALateRankIsNamedAtTheDeadlineAndNoSooner) {
  const Without run(dawdle, {.timeout = Seconds(20)});
  EXPECT_EQ(run.error, Error(ErrorKind::timeout,
                             "barrier #2 on group \"world\" failed: rank 3 (host sim, pid 4) did "
                             "not arrive within 20 s, "
                             "and is in its own code, after allreduce #1 of 3 float32 labelled "
                             "\"loss\" on group \"world\"",
                             {3}));
  EXPECT_GE(run.elapsed, Seconds(20));
  EXPECT_LT(run.elapsed, Seconds(21));
  EXPECT_TRUE(run.warnings.empty());
}

TEST(Bounded, ATreeHidesNoLateRankAndBlamesNoOther) {
  constexpr int kRanks = 7;
  for (int pair = 0; pair < kRanks * kRanks; ++pair) {
    const std::set late{pair / kRanks, pair % kRanks};
    int impatient = kRanks - 1;
    while (late.contains(impatient)) --impatient;
    std::vector<std::vector<int>> blamed;
    Job job({.ranks = kRanks, .radix = 2}, [&](Process& process) {
      if (late.contains(process.rank())) process.pause(std::chrono::seconds(7));
      const Seconds timeout(process.rank() == impatient ? 5 : 60);
      blamed.push_back(process.run({.options = {.timeout = timeout}}).error().ranks());
    });
    job.settle();
    EXPECT_EQ(blamed, std::vector(kRanks, std::vector(late.begin(), late.end())));
  }
}

TEST(Bounded, OneWarningComesAfterThirtySeconds) {
  const Without run(dawdle);
  EXPECT_GE(run.elapsed, kTimeout);
  EXPECT_LT(run.elapsed, kTimeout + Seconds(1));
  EXPECT_THAT(run.warnings, ElementsAre(::testing::StartsWith(
                                "barrier #2 on group \"world\" is still waiting: rank 3 (host sim, "
                                "pid 4) did not arrive within 30 s, and is in its own code")));
}

TEST(Bounded, TimeInTheQueueCountsAgainstNobody) {
  constexpr int kCalls = 100;  // More than the flight log holds.
  std::vector<std::string> failures;
  Job job({.ranks = 2}, [&](Process& process) {
    std::list<engine::Operation> queue;
    for (int call = 0; call < (process.rank() == 0 ? kCalls : 20); ++call) {
      if (process.rank() == 1) process.pause(std::chrono::seconds(1));
      Process::start(process.world(),
                     queue.emplace_back(wire::Kind::barrier,
                                        Call{.options = {.timeout = Seconds(5)}}, process.place()));
    }
    if (process.rank() == 1) {
      dawdle(process);
      return;
    }
    process.pause(std::chrono::seconds(22));
    EXPECT_EQ(process.log.activity(), "is in barrier #21 on group \"world\"");
    for (engine::Operation& operation : queue) {
      if (const Status status = process.wait(operation); !status.ok())
        failures.push_back(status.error().message());
    }
  });
  job.settle();
  EXPECT_EQ(failures.size(), kCalls - 20);
}

TEST(Bounded, ARankThatWaitsInAnotherGroupIsSaidTo) {
  const Without run(
      [](Process& process) {
        EXPECT_FALSE(process.run(process.attach(1, {Rank{2}, Rank{3}}), {}).ok());
      },
      {.timeout = Seconds(5)});
  EXPECT_THAT(run.error.message(), EndsWith("and is in barrier #1 on group \"ranks 2-3\""));
}

}  // namespace
}  // namespace standfast::sim
