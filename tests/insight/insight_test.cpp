#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "insight/stragglers.hpp"
#include "insight/waits.hpp"

namespace standfast::insight {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;
using Sort = Pending::Sort;

constexpr GroupId kWorld{1};

std::vector<RankSight> working(std::size_t size) {
  std::vector<RankSight> ranks;
  for (const Rank rank : all_ranks(size))
    ranks.push_back(
        {.rank = rank, .state = State::working, .pid = 100 + number(rank), .quiet = 1s});
  return ranks;
}

void enter_barrier(RankSight& rank) {
  rank.state = State::waiting;
  rank.pending.push_back({"barrier", Sort::collective, kWorld, 5});
  rank.begun[kWorld] = Sequence{5};
}

void await_message(RankSight& rank, int from) {
  rank.state = State::waiting;
  rank.pending.push_back({"recv", Sort::receive, kWorld, 0, 0, {Rank{from}}});
}

Account trace_world(const std::vector<RankSight>& ranks) {
  return trace(ranks, {{kWorld, all_ranks(ranks.size())}});
}

TEST(Waits, OpenReceivesMakeNoDeadlockOfRanksThatWaitForAThird) {
  std::vector<RankSight> ranks = working(3);
  for (const int rank : {0, 1}) {
    await_message(ranks[rank], 1 - rank);
    enter_barrier(ranks[rank]);
  }
  EXPECT_THAT(trace_world(ranks).cycles, IsEmpty());
  EXPECT_THAT(trace_world(ranks).roots, ElementsAre(Rank{2}));
}

TEST(Waits, DataThatMovesIsNoDeadlock) {
  std::vector<RankSight> ranks = working(2);
  await_message(ranks[0], 1);
  await_message(ranks[1], 0);
  EXPECT_EQ(trace_world(ranks).cycles.size(), 1);

  std::vector<RankSight> summing = ranks;
  std::ranges::for_each(summing, enter_barrier);
  EXPECT_THAT(trace_world(summing).cycles, IsEmpty());

  std::vector<RankSight> in_turns = ranks;
  in_turns[1].quiet = {};
  EXPECT_THAT(trace_world(in_turns).cycles, IsEmpty());

  ranks[0].pending[0].sort = Sort::send;
  EXPECT_THAT(trace_world(ranks).cycles, IsEmpty());
  ranks[0].pending[0].number = 4;
  EXPECT_EQ(trace_world(ranks).cycles.size(), 1) << "the tags differ";
  ranks[1].pending[0].ignored = 7;
  EXPECT_THAT(trace_world(ranks).cycles, IsEmpty());
}

TEST(Waits, ARingOfTheLargestJobIsOneDeadlock) {
  std::vector<RankSight> ranks = working(512);
  for (RankSight& rank : ranks) await_message(rank, (number(rank.rank) + 1) % 512);
  const Account account = trace_world(ranks);
  EXPECT_THAT(account.cycles, ElementsAre(all_ranks(512)));
  EXPECT_THAT(account.roots, IsEmpty());
  EXPECT_LT(std::ranges::count(tell(account, ranks), '\n'), 30);
}

TEST(Waits, ARankWhoseLogHasMovedOnIsNotLateIfAnotherHasFinished) {
  std::vector<RankSight> ranks = working(3);
  enter_barrier(ranks[0]);
  ranks[1].begun[kWorld] = ranks[1].ended[kWorld] = Sequence{5};
  EXPECT_THAT(trace_world(ranks).roots, IsEmpty());
}

TEST(Waits, ARankThatFreezesWhileDataMovesIsTheRoot) {
  std::vector<RankSight> ranks = working(3);
  std::ranges::for_each(ranks, enter_barrier);
  ranks[1].state = State::frozen;
  const Account account = trace_world(ranks);
  ASSERT_EQ(account.waits.size(), 1);
  EXPECT_THAT(account.waits[0].awaited, ElementsAre(Rank{1}));
  EXPECT_THAT(account.roots, ElementsAre(Rank{1}));
}

/// Steps in which every rank waits for the slowest, seen once a second.
class Pace {
 public:
  explicit Pace(Duration step) : step_(step) {}

  /// A rank's step varies by 10% either way, and takes `extra` more.
  void run(int steps, const std::map<int, double>& extra = {}) {
    std::uniform_real_distribution<double> noise(0.9, 1.1);
    for (; steps > 0; --steps) {
      std::vector<Duration> times;
      for (const RankSight& rank : ranks) {
        const auto more = extra.find(number(rank.rank));
        times.push_back(
            to_duration(step_ * (noise(random_) + (more != extra.end() ? more->second : 0))));
      }
      const Duration slowest = std::ranges::max(times);
      for (now_ += slowest; seen_ + 1s <= now_; seen_ += 1s) finder.observe(seen_ + 1s, ranks);
      for (RankSight& rank : ranks) {
        rank.waited += slowest - times[index_of(rank.rank)];
        rank.step = successor(rank.step.value_or(Step{}));
        ++rank.operations;
      }
      ever_named = ever_named || !finder.named().empty();
    }
  }

  std::vector<RankSight> ranks = working(8);
  Stragglers finder;
  bool ever_named = false;

 private:
  Duration step_;
  Instant now_;
  Instant seen_;
  std::mt19937 random_{7};  // NOLINT(cert-msc32-c,cert-msc51-cpp)
};

TEST(Stragglers, AreNamedWhateverAStepTakesAndClearedWhenTheyCatchUp) {
  for (const Duration step : {Duration(50ms), Duration(1s), Duration(30s)}) {
    Pace pace(step);
    pace.run(1000);
    EXPECT_FALSE(pace.ever_named);
    pace.run(200, {{3, 0.3}, {6, 0.3}});
    const std::vector<Straggler> named = pace.finder.named();
    ASSERT_EQ(named.size(), 2);
    EXPECT_EQ(std::pair(named[0].rank, named[1].rank), std::pair(Rank{3}, Rank{6}));
    EXPECT_NEAR(Seconds(named[0].per_step.value_or(0s)) / Seconds(step), 0.3, 0.12);
    pace.run(200);
    EXPECT_THAT(pace.finder.named(), IsEmpty());
  }
}

TEST(Stragglers, OneLongStepNamesNobody) {
  Pace pace(50ms);
  for (int turn = 0; turn < 5; ++turn) {
    pace.run(100);
    pace.run(1, {{0, 400}});
  }
  EXPECT_FALSE(pace.ever_named);
}

TEST(Stragglers, ANewHolderStartsWithACleanName) {
  Pace pace(50ms);
  pace.run(200, {{3, 0.3}});
  ASSERT_EQ(pace.finder.named().size(), 1);
  pace.ranks[3] = {.rank = Rank{3}, .state = State::working, .pid = 999};
  pace.run(25);
  EXPECT_THAT(pace.finder.named(), IsEmpty());
}

}  // namespace
}  // namespace standfast::insight
