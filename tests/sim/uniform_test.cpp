// Whenever a rank is lost, every survivor gets the same outcome of every collective, in time.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <list>
#include <map>
#include <set>

#include "sim/job.hpp"
#include "sim/workload.hpp"

namespace standfast::sim {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

using Outcomes = std::vector<std::string>;

/// A stream of small and large collectives, two in flight, with a mismatch among them.
class Stream {
 public:
  explicit Stream(const Setup& setup) : job(setup, [this](Process& process) { play(process); }) {
    using enum Collective;
    std::mt19937_64 random(setup.seed);
    for (const auto& [kind, count] : {std::pair{allreduce, 3},
                                      {broadcast, 9},
                                      {allreduce, 1100},
                                      {barrier, 0},
                                      {allgather, 2},
                                      {broadcast, 1030},
                                      {allreduce, 1}}) {
      tasks_.emplace_back(kind, DataType::float32, Op::sum, count, setup.ranks, random);
    }
  }

  /// Whether those who ran to the end all saw the same.
  [[nodiscard]] bool uniform() const {
    return std::ranges::all_of(
        outcomes, [&](const auto& entry) { return entry.second == outcomes.begin()->second; });
  }

  [[nodiscard]] bool forwarded() const {
    return job.effects<recovery::Decided>().at(0).verdict.last.has_value();
  }

  std::map<int, Outcomes> outcomes;
  std::set<int> blamed;
  Job job;

 private:
  void play(Process& process) {
    Outcomes seen;
    const auto note = [&](const Status& status) {
      seen.push_back(status.ok() ? "ok" : status.error().message());
      if (status.ok() || status.error().kind() != ErrorKind::peer_failed) return;
      blamed.insert(status.error().ranks().begin(), status.error().ranks().end());
    };
    note(process.run({.options = {process.rank() == 1 ? "odd" : ""}}));
    std::list<Attempt> attempts;
    for (auto task = tasks_.begin(); task != tasks_.end() || !attempts.empty();
         attempts.pop_front()) {
      while (task != tasks_.end() && attempts.size() < 2) attempts.emplace_back(process, *task++);
      note(attempts.front().finish());
    }
    outcomes[process.rank()] = seen;
  }

  std::vector<Task> tasks_;
};

std::size_t length_of(const Setup& setup) {
  Stream clean(setup);
  clean.job.settle();
  return clean.job.steps();
}

TEST(Uniform, AKillAtEveryMoment) {
  const sim::Setup setup{.seed = 1, .ranks = 3, .chunk_bytes = 1024};
  std::set<Outcomes> different;
  for (std::size_t moment = 0, end = length_of(setup); moment < end; ++moment) {
    for (const int victim : {0, 1, 2}) {
      Stream stream(setup);
      stream.job.run(moment);
      stream.job.kill(Rank{victim});
      stream.job.settle();
      ASSERT_TRUE(stream.uniform()) << "moment " << moment << ", rank " << victim;
      ASSERT_GE(stream.outcomes.size(), 2);
      EXPECT_THAT(stream.blamed, ::testing::IsSubsetOf({victim}));
      EXPECT_EQ(stream.job.elapsed(), Duration::zero()) << "a death needs no timeout";
      different.insert(stream.outcomes.begin()->second);
    }
  }
  EXPECT_EQ(different.size(), (3 * 8) + 1) << "each rank should have cut the stream at each place";
}

/// Kills or freezes one rank, and often a second one during the agreement.
void lose_ranks(Stream& stream, const Setup& setup) {
  Job& job = stream.job;
  job.run(job.random()() % length_of(setup));
  for (std::uint64_t faults = 1 + (job.random()() % 2); faults > 0; --faults) {
    const Rank victim = rank_at(job.random()() % setup.ranks);
    job.random()() % 4 == 0 ? job.freeze(victim) : job.kill(victim);
    job.run(job.random()() % 30);
  }
  job.settle();
}

TEST(Uniform, KillsAndFreezesFromManySeeds) {
  int forwarded = 0;
  for (std::uint64_t seed = 0; seed < 600; ++seed) {
    const sim::Setup setup{.seed = seed, .ranks = 3 + (seed % 3), .chunk_bytes = 512};
    Stream stream(setup);
    lose_ranks(stream, setup);
    ASSERT_TRUE(stream.uniform()) << "seed " << seed;
    ASSERT_GE(stream.outcomes.size(), setup.ranks - 2) << "seed " << seed;
    EXPECT_LE(stream.job.elapsed(), 3 * kHeartbeatTimeout) << "seed " << seed;
    forwarded += stream.forwarded() ? 1 : 0;
  }
  EXPECT_GT(forwarded, 10) << "too few runs left a survivor behind another";
}

TEST(Uniform, IsLostIfResultsAreNotForwarded) {
  const auto withhold = [](Rank, wire::Verdict& verdict) {
    if (verdict.last)
      verdict = {verdict.view, Sequence{number(verdict.cut) - 1}, {}, verdict.cause};
  };
  for (std::uint64_t seed = 0; seed < 600; ++seed) {
    const sim::Setup setup{.seed = seed, .tamper = withhold};
    Stream stream(setup);
    lose_ranks(stream, setup);
    if (!stream.uniform()) return;
  }
  FAIL() << "the simulator's links hide a broken agreement";
}

TEST(Uniform, ASeedReplaysExactly) {
  const sim::Setup setup{.seed = 7};
  Stream first(setup);
  Stream second(setup);
  lose_ranks(first, setup);
  lose_ranks(second, setup);
  EXPECT_EQ(first.job.steps(), second.job.steps());
  EXPECT_EQ(first.outcomes, second.outcomes);
}

/// All ranks but the last run a barrier. Returns their error.
Error error_without(const std::function<void(Process&)>& last_rank, Options options,
                    Duration& elapsed) {
  std::vector<Error> errors;
  Job job({}, [&](Process& process) {
    if (process.rank() == 3) {
      last_rank(process);
      return;
    }
    errors.push_back(process.run({.options = options}).error());
  });
  while (errors.size() < 3 && job.step()) elapsed = job.elapsed();
  EXPECT_EQ(errors, std::vector(3, errors.at(0)));
  EXPECT_THAT(errors.at(0).ranks(), ElementsAre(3));
  return errors.at(0);
}

TEST(Bounded, ARankThatLeavesIsNamedAtOnce) {
  Duration elapsed{};
  const Error error = error_without([](Process&) {}, {}, elapsed);
  EXPECT_EQ(error.message(),
            "barrier #1 on group \"world\" failed: rank 3 (host sim, pid 4) left the job");
  EXPECT_EQ(elapsed, Duration::zero());
}

TEST(Bounded, ALateRankIsNamedAtTheDeadlineAndNoSooner) {
  for (const std::optional<Seconds> timeout :
       {std::optional(Seconds(20)), std::optional<Seconds>()}) {
    Duration elapsed{};
    const Error error = error_without([](Process& process) { process.pause(2 * kTimeout); },
                                      {.timeout = timeout}, elapsed);
    EXPECT_EQ(error.kind(), ErrorKind::timeout);
    EXPECT_THAT(error.message(), HasSubstr("rank 3 (host sim, pid 4) did not arrive within"));
    EXPECT_GE(elapsed, timeout.value_or(kTimeout));
    EXPECT_LT(elapsed, timeout.value_or(kTimeout) + Seconds(1));
  }
}

}  // namespace
}  // namespace standfast::sim
