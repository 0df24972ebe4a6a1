// What the simulator's well-behaved ranks never make the controller do.

#include "recovery/controller.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "recovery/plan.hpp"

namespace standfast::recovery {
namespace {

using namespace std::chrono_literals;
using membership::Loss;
using ::testing::ElementsAre;

class Script : public ::testing::Test {
 protected:
  Script() {
    for (const int rank : {0, 1, 2}) {
      feed(Seated{Rank{rank}, {"a", 100 + rank}});
      feed(Joined{Rank{rank}});
    }
  }

  void feed(const Event& event) {
    for (Effect& effect : controller_.step(now, event)) effects_.push_back(std::move(effect));
  }
  void hear(int rank, const wire::FromRank& message) { feed(Heard{Rank{rank}, message}); }
  void kill(int rank) { feed(Lost{Rank{rank}, {Loss::killed, "was killed"}}); }
  void report(int rank, std::uint64_t completed, std::uint64_t held, std::uint64_t group = 1) {
    hear(rank, wire::Report{{GroupId{group}, Sequence{completed}, Sequence{held}, {}}});
  }
  void wait(Duration time) {
    now += time;
    feed(Tick{});
  }

  template <typename Kind>
  std::vector<Kind> all() {
    std::vector<Kind> found;
    for (const Effect& effect : effects_) {
      if (const auto* match = std::get_if<Kind>(&effect)) found.push_back(*match);
    }
    return found;
  }

  Instant now;

 private:
  Controller controller_{3, {6s, 60s, std::nullopt}};
  Effects effects_;
};

TEST_F(Script, WhatARankCompletedBeforeItExitedSucceeds) {
  hear(0, wire::Report{{kFirstWorld, Sequence{5}, Sequence{5}, wire::Outcome{Bytes(8), {}}}});
  feed(Lost{Rank{0}, {Loss::left, "exited with status 0"}});
  report(1, 4, 4);
  report(2, 4, 4);
  const wire::Verdict verdict = all<Decided>().at(0).verdict;
  EXPECT_EQ(verdict.cut, Sequence{5});
  EXPECT_EQ(verdict.last.value().output, Bytes(8));
}

TEST_F(Script, WhatAllSurvivorsHoldSucceeds) {
  kill(0);
  report(1, 4, 5);
  report(2, 4, 5);
  EXPECT_EQ(all<Decided>().at(0).verdict.cut, Sequence{5});
}

TEST_F(Script, WhatOneSurvivorLacksFails) {
  kill(0);
  report(1, 4, 5);
  report(2, 4, 4);
  EXPECT_EQ(all<Decided>().at(0).verdict.cut, Sequence{4});
}

TEST_F(Script, ARankThatDoesNotAnswerIsExcluded) {
  kill(0);
  report(1, 4, 4);
  report(2, 9, 9, 0);  // From another group.
  wait(5s);
  EXPECT_TRUE(all<Decided>().empty());
  wait(1s);
  EXPECT_TRUE(all<Remove>().at(1).kill);
  EXPECT_EQ(
      all<Decided>().at(0).verdict.cause.text,
      "rank 0 (host a, pid 100) was killed; rank 2 (host a, pid 102) did not answer within 6 s");
}

TEST_F(Script, ARankThatNeverReachesTheRepairIsReplacedToo) {
  hear(1, wire::Opened{});
  kill(0);
  report(1, 4, 4);
  report(2, 4, 4);
  const wire::Ready replacement{.kept = {.own = {Step{2}}}};
  hear(0, replacement);
  hear(1, wire::Ready{Step{2}});
  wait(59s);
  EXPECT_EQ(all<Replace>().size(), 1);
  wait(1s);
  EXPECT_EQ(all<Replace>().at(1).rank, Rank{2});
  hear(2, replacement);
  for (const wire::Task task : {wire::Task::stop, wire::Task::clean})
    hear(1, wire::Done{ViewId{1}, task});
  EXPECT_THAT(all<Install>().at(0).repair.plan.sources, ElementsAre(Rank{1}));
}

TEST_F(Script, ARankThatIsKilledAgainAndAgainIsGivenUp) {
  hear(1, wire::Opened{});
  kill(0);
  report(1, 4, 4);
  report(2, 4, 4);
  for (int more = 0; more < 20; ++more) kill(0);
  EXPECT_EQ(all<Replace>().size(), 7);
  EXPECT_THAT(all<Unrepaired>().at(0).cause.text,
              ::testing::EndsWith("it was lost 8 times in a row"));
}

TEST_F(Script, AComplaintAboutNoRankOrAnotherGroupIsIgnored) {
  hear(0, wire::Late{wire::Late::Need::verdict, GroupId{1}, 1, "barrier", {Rank{3}}, 1s});
  hear(0, wire::Late{wire::Late::Need::verdict, GroupId{1}, 1, "barrier", {Rank{-1}}, 1s});
  hear(0, wire::Late{wire::Late::Need::verdict, GroupId{2}, 1, "barrier", {Rank{1}}, 1s});
  EXPECT_TRUE(all<Send>().empty());
  hear(0, wire::Late{wire::Late::Need::verdict, GroupId{1}, 1, "barrier", {Rank{1}}, 1s});
  EXPECT_EQ(all<Send>().size(), 3);
}

TEST_F(Script, InTheLoopASubgroupsFaultStopsTheWorldBeforeItsOwnVerdict) {
  hear(0, wire::Opened{});
  hear(0, wire::Attach{1, 77, {Rank{0}}});
  hear(0, wire::Abort{GroupId{2}, "gave up"});
  report(0, 0, 0, 2);
  std::vector<std::string> told;
  for (const Send& send : all<Send>()) {
    if (send.rank != Rank{0}) continue;
    if (const auto* stop = std::get_if<wire::Stop>(&send.message))
      told.push_back("stop " + std::to_string(number(stop->group)));
    if (std::holds_alternative<wire::Verdict>(send.message)) told.emplace_back("verdict");
  }
  EXPECT_THAT(told, ElementsAre("stop 1", "stop 2", "verdict"));
}

TEST_F(Script, AFaultFromBeforeTheLoopDoesNotBreakIt) {
  hear(0, wire::Attach{1, 77, {Rank{0}}});
  hear(0, wire::Abort{GroupId{2}, "gave up"});
  report(0, 0, 0, 2);
  const std::size_t told = all<Send>().size();
  hear(0, wire::Opened{});
  EXPECT_EQ(all<Send>().size(), told);
}

TEST_F(Script, AGroupIsDissolvedWhenItsLastMemberHasLeftIt) {
  hear(0, wire::Opened{});
  for (const int rank : {0, 1}) hear(rank, wire::Attach{1, 77, {Rank{0}, Rank{1}}});
  hear(0, wire::Detach{{GroupId{2}}, ""});
  EXPECT_TRUE(all<Dissolve>().empty());
  hear(1, wire::Detach{{GroupId{2}}, ""});
  EXPECT_EQ(all<Dissolve>().at(0).group, GroupId{2});
  EXPECT_EQ(all<Send>().size(), 1) << "only rank 1 is stopped, and the world goes on";
}

TEST(Plan, OnlyCopiesAtTheNewestStepAreGood) {
  const std::vector<Shards> sets{{all_ranks(4)}};
  const wire::Inventory kept{.own = {Step{7}}};
  std::vector<Holding> ranks{
      {Rank{0}, Step{6}, kept}, {Rank{1}, Step{7}}, {Rank{2}, {}, kept}, {Rank{3}, Step{7}}};
  const wire::Plan plan = plan_from_memory(sets, ranks).value();
  EXPECT_EQ(plan.stamp.step, Step{7});
  EXPECT_THAT(plan.sources, ElementsAre(Rank{1}, Rank{3}));
  for (Holding& rank : ranks) rank.step.reset();
  EXPECT_FALSE(plan_from_memory(sets, ranks));
}

}  // namespace
}  // namespace standfast::recovery
