// Snapshots, wishes, silent corruption and an orchestrator's choices, alone and then all together.

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>

#include "sim/drill.hpp"
#include "sim/seeds.hpp"

namespace standfast::sim {
namespace {

using recovery::Choice;
using recovery::Granted;
using recovery::Install;
using recovery::Offer;
using recovery::Replace;
using recovery::Unrepaired;
using recovery::Wish;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using wire::Origin;
using Deed = Mishap::Deed;

constexpr std::uint64_t kSeeds = 8;

Script with_shards(std::uint64_t steps, std::optional<std::uint64_t> snapshot_every) {
  return {.steps = steps,
          .sets = {{.name = "dense"}, {.name = "sharded", .count = 1}},
          .protection = {.snapshot_every = snapshot_every}};
}

/// Returns the step at which it came true.
Step grant(Drill& drill, Wish wish, const std::vector<Rank>& ranks = {}) {
  const std::size_t before = drill.job.effects<Granted>().size();
  drill.job.wish({wish, ranks, "it was asked for"});
  drill.job.run_until([&] { return drill.job.effects<Granted>().size() > before; });
  const Granted granted = drill.job.effects<Granted>().at(before);
  EXPECT_EQ(granted.wish, wish);
  return granted.step;
}

TEST(Commands, OneThatIsRepeatedIsNotRunAgain) {
  const Script script{.mishaps = {{}}};
  const Cast clean = rehearse(script);
  for_seeds(kSeeds, [&](sim::Setup setup) {
    setup.command_copies = 3;
    Drill drill(setup, script);
    drill.expect_same_bits(clean);
    EXPECT_EQ(drill.calls_of("stop").size(), 4);
    EXPECT_EQ(drill.calls_of("clean").size(), 4);
    EXPECT_THAT(drill.calls_of("send"), ElementsAre("send dense 1 to 3"));
  });
}

/// Strikes at every `stride`th moment until the last step is committed.
void strike_throughout(std::uint64_t steps, std::uint64_t snapshot_every, std::size_t stride,
                       const std::function<void(Drill&)>& strike) {
  const Script script = with_shards(steps, snapshot_every);
  const Cast clean = rehearse(script, 3);
  std::size_t replays = 0;
  for (std::size_t moment = 0; !::testing::Test::HasFailure(); moment += stride) {
    SCOPED_TRACE("moment " + std::to_string(moment));
    Drill drill({.seed = moment % 3, .ranks = 3, .chunk_bytes = 1024, .burst = 4}, script);
    drill.run_to(0);
    drill.job.run(moment);
    if (drill.frontier() == steps) break;
    strike(drill);
    drill.expect_same_bits(clean);
    EXPECT_THAT(drill.origins(), Each(Origin::snapshot));
    EXPECT_LE(drill.replays(), snapshot_every * drill.origins().size());
    replays += drill.replays();
  }
  EXPECT_GT(replays, 0) << "no fault came between a commit and its snapshot";
}

TEST(SnapshotMode, AKillAtEveryMoment) {
  for (const int victim : {0, 2}) {
    strike_throughout(3, 1, 1, [&](Drill& drill) { drill.job.kill(Rank{victim}); });
  }
}

TEST(SnapshotMode, EveryThirdStep) {
  strike_throughout(7, 3, 4, [](Drill& drill) { drill.job.kill(Rank{1}); });
}

TEST(SnapshotMode, AllRanksAreKilled) {
  strike_throughout(3, 1, 2, [](Drill& drill) {
    for (const Rank rank : all_ranks(3)) drill.job.kill(rank);
  });
}

TEST(SnapshotMode, ASecondKillInTheRepair) {
  strike_throughout(4, 1, 2, [](Drill& drill) {
    Job& job = drill.job;
    job.kill(Rank{1});
    const std::size_t rollbacks = job.random()() % 3;
    job.run(job.random()() % 40);
    if (job.random()() % 2 == 0) job.run_until([&] { return drill.rollbacks.size() > rollbacks; });
    job.kill(rank_at(job.random()() % 3));
  });
}

TEST(Sets, EachIsMendedByItsOwnHolders) {
  const Script script{
      .sets = {{.name = "dense", .count = 2}, {.name = "experts", .count = 2, .shift = 1}},
      .mishaps = {{.ranks = {0, 3}}}};
  const Cast clean = rehearse(script);
  for_seeds(kSeeds, [&](const sim::Setup& setup) {
    Drill drill(setup, script);
    drill.expect_same_bits(clean);
    EXPECT_THAT(drill.calls_of("send"), ElementsAre("send dense 1 to 3", "send dense 2 to 0",
                                                    "send experts 1 to 0", "send experts 2 to 3"));
  });
}

TEST(Sets, HoldersMayBeUneven) {
  const Script script{.sets = {{.name = "dense", .holders = {{4, 0, 2}, {1, 3}}}},
                      .mishaps = {{.ranks = {0, 1, 4}}}};
  const Cast clean = rehearse(script, 5);
  for_seeds(kSeeds, [&](sim::Setup setup) {
    setup.ranks = 5;
    Drill drill(setup, script);
    drill.expect_same_bits(clean);
    EXPECT_THAT(drill.calls_of("send"),
                ElementsAre("send dense 2 to 0", "send dense 2 to 4", "send dense 3 to 1"));
  });
}

TEST(Wishes, APauseHoldsAllRanksAtOneBoundary) {
  const Script script{.steps = 8};
  const Cast clean = rehearse(script);
  for_seeds(kSeeds, [&](const sim::Setup& setup) {
    Drill drill(setup, script);
    drill.run_to(1);
    const Step held = grant(drill, Wish::pause);
    const Duration until = drill.job.elapsed() + (2 * kTimeout);  // No deadline runs.
    ASSERT_TRUE(drill.job.run_until([&] { return drill.job.elapsed() >= until; }));
    if (setup.seed % 2 == 1) {
      drill.job.kill(Rank{2});
      ASSERT_TRUE(drill.job.run_until([&] { return drill.job.elapsed() >= until + kTimeout; }));
    }
    EXPECT_EQ(drill.frontier(), number(held));
    EXPECT_EQ(grant(drill, Wish::proceed), held);
    drill.expect_same_bits(clean);
    EXPECT_EQ(drill.job.effects<Install>().size(), setup.seed % 2);
    EXPECT_EQ(drill.replays(), 0);
  });
}

TEST(Wishes, AMigrationLosesNoStep) {
  for (const Script& script : {Script{.steps = 8}, with_shards(8, 100), with_shards(8, 0)}) {
    const Cast clean = rehearse(script);
    for_seeds(kSeeds, [&](sim::Setup setup) {
      setup.max_restarts = 0;  // It is no fault.
      Drill drill(setup, script);
      drill.run_to(1);
      const std::vector ranks = setup.seed % 2 == 0 ? std::vector{Rank{1}} : all_ranks(4);
      const Step moved = grant(drill, Wish::migrate, ranks);
      EXPECT_EQ(drill.frontier(), number(moved));
      drill.expect_same_bits(clean);
      EXPECT_EQ(drill.job.effects<Replace>().size(), ranks.size());
      EXPECT_EQ(drill.rollbacks.at(0).step, number(moved));
      EXPECT_EQ(drill.replays(), 0);
    });
  }
}

TEST(Wishes, ShrinkThenGrowTakesEachPositionOnce) {
  const Script script{.positions = 45};
  const Cast clean = rehearse(script);
  ASSERT_EQ(clean.results.at(0).seen, std::vector<std::uint64_t>(45, 1));
  for_seeds(2 * kSeeds, [&](sim::Setup setup) {
    setup.min_ranks = 2;
    Drill drill(setup, script);
    drill.run_to(1);
    // The replicas are ranks 0 and 1, and ranks 2 and 3.
    const Rank victim = rank_at(setup.seed % 4);
    const std::vector replica =
        number(victim) < 2 ? std::vector{Rank{0}, Rank{1}} : std::vector{Rank{2}, Rank{3}};
    if (setup.seed < kSeeds) {
      grant(drill, Wish::shrink, {victim});
    } else {
      drill.job.evict(victim);
      ASSERT_TRUE(drill.await<Install>());
    }
    EXPECT_EQ(drill.job.controller().members().size(), 2);
    drill.run_to(drill.frontier() + 2);
    grant(drill, Wish::grow, replica);
    drill.expect_same_bits(clean);
    EXPECT_EQ(drill.results.size(), 4);
    EXPECT_THAT(drill.sizes, ElementsAre(2, 4));
    EXPECT_EQ(drill.replays(), 0);
  });
}

TEST(Wishes, ADumpWithALostRankAndARerun) {
  for (const Script& script : {Script{.steps = 8}, with_shards(8, 1)}) {
    const Cast clean = rehearse(script);
    for_seeds(kSeeds, [&](sim::Setup setup) {
      const Folder folder;
      setup.routine = folder.routine(100);
      Drill first(setup, script);
      first.run_to(3);
      first.job.kill(rank_at(setup.seed % 4));
      const Step dumped = grant(first, Wish::dump);
      first.expect_errors(3, fmt::format("the job was saved before step {}", number(dumped)));
      EXPECT_TRUE(first.job.effects<Unrepaired>().at(0).resumable);
      EXPECT_GE(number(dumped) + script.protection.snapshot_every.value_or(0), first.frontier());

      Drill rerun(setup, script);
      rerun.expect_same_bits(clean);
      EXPECT_EQ(rerun.commits.begin()->first, number(dumped));
    });
  }
}

TEST(Restart, AllRanksStartAgainFromADump) {
  const Script script{.mishaps = {{.ranks = {0, 1, 2}, .deed = Deed::meet}, {.deed = Deed::hang}}};
  const Cast clean = rehearse(script);
  for_seeds(kSeeds, [&](sim::Setup setup) {
    const Folder folder;
    if (setup.seed > 0) setup.routine = folder.routine(100);
    Drill drill(setup, script);
    drill.run_to(3);
    drill.job.run_until([&] { return drill.job.elapsed() > Duration(); });
    drill.job.kill(Rank{3});
    if (setup.seed == 0) {
      drill.expect_errors(3, "a restart needs --checkpoint-dir");
      return;
    }
    drill.expect_same_bits(clean);
    EXPECT_THAT(drill.strategies(), ::testing::Contains(Strategy::restart));
    EXPECT_THAT(drill.origins(), ElementsAre(Origin::checkpoint));
    EXPECT_EQ(drill.calls_of("load").size(), 4);
    EXPECT_EQ(drill.replays(), 0);
  });
}

TEST(Corruption, AFlippedBitIsFoundInTimeAndItsRankIsNamed) {
  Script script{.steps = 12, .sets = {{.name = "dense"}}, .protection = {.verify_every = 3}};
  const Cast clean = rehearse(script);
  for_seeds(12, [&](sim::Setup setup) {
    const Folder folder;
    setup.routine = folder.routine(4);
    const std::uint64_t flipped = setup.seed;
    const int victim = static_cast<int>(setup.seed % 4);
    script.mishaps = {{.ranks = {victim}, .step = flipped, .deed = Deed::flip}};
    Drill drill(setup, script);
    ASSERT_TRUE(drill.await<recovery::Reported>());
    EXPECT_LE(drill.frontier(), flipped + 3);
    drill.expect_same_bits(clean);
    const auto reports = drill.job.effects<recovery::Reported>();
    ASSERT_EQ(reports.size(), 1);
    EXPECT_EQ(reports[0].incident.rank, Rank{victim});
    EXPECT_EQ(reports[0].incident.kind, FaultKind::corrupted);
    EXPECT_THAT(reports[0].incident.text, HasSubstr(fmt::format("rank {}", victim)));
    EXPECT_THAT(drill.calls_of("rebuild"), ElementsAre(fmt::format("rebuild on {}", victim)));
    EXPECT_EQ(drill.rollbacks.at(0).step, flipped / 4 * 4);
  });
}

TEST(Numerical, AnEarlierCheckpointMayBeNamed) {
  const Script script{.steps = 7,
                      .mishaps = {{.kind = FaultKind::numerical, .step = 5, .back_to = 3}}};
  const Folder folder;
  Drill drill({.routine = folder.routine(2)}, script);
  drill.expect_same_bits(rehearse(script));
  EXPECT_EQ(drill.rollbacks.at(0).step, 2);
}

TEST(Numerical, TheSameFaultThreeTimesEndsTheJob) {
  for_seeds(kSeeds, [](sim::Setup setup) {
    const Folder folder;
    setup.routine = folder.routine(4);
    const Moment moment = setup.seed % 2 == 0 ? Moment::before_commit : Moment::in_update;
    const std::set ranks = setup.seed % 4 < 2 ? std::set{1} : std::set{0, 1, 2, 3};
    Drill drill(setup,
                {.steps = 9, .mishaps = {{FaultKind::numerical, ranks, 7, moment, false, 100}}});
    drill.expect_errors(4,
                        "reported a numerical fault: so says the script, and there is no repair: "
                        "it failed 3 times in a row");
    EXPECT_EQ(drill.origins().size(), 2);
    EXPECT_FALSE(drill.job.effects<Unrepaired>().at(0).resumable);
  });
}

TEST(Orchestrator, AnythingButAnOfferedStrategyEndsTheJob) {
  const std::vector<std::pair<std::optional<Choice>, std::string>> answers{
      {std::nullopt, "the orchestrator did not answer within 10 s"},
      {Choice{.reason = "has no spare"}, "the orchestrator has no spare"},
      {Choice{0, Strategy::retry}, "the orchestrator picked retry, which was not offered"},
      {Choice{0, Strategy::replace, {Rank{4}}}, "named rank 4, which the job does not have"},
      {Choice{0, Strategy::exit}, "the orchestrator chose to end the job"}};
  for (const auto& answer : answers) {
    for_seeds(2, [&](sim::Setup setup) {
      setup.orchestrator = [&](const Offer&) { return answer.first; };
      Drill drill(setup, {});
      drill.run_to(1);
      drill.job.kill(Rank{1});
      drill.expect_errors(3, answer.second);
      EXPECT_THAT(drill.calls, IsEmpty());
      EXPECT_LE(drill.job.elapsed(), kOrchestratorTimeout + kHeartbeatTimeout);
    });
  }
}

TEST(Orchestrator, RanksThatItAddsAreMendedOrReplacedToo) {
  const Script script{.mishaps = {{}}};
  const Cast clean = rehearse(script);
  for_seeds(kSeeds, [&](sim::Setup setup) {
    const Strategy strategy = setup.seed % 2 == 0 ? Strategy::retry : Strategy::replace;
    setup.orchestrator = [&](const Offer&) { return Choice{0, strategy, {Rank{0}}}; };
    Drill drill(setup, script);
    drill.expect_same_bits(clean);
    EXPECT_THAT(drill.strategies(), ElementsAre(strategy));
    EXPECT_THAT(drill.calls_of("send"), ElementsAre("send dense 1 to 3", "send dense 2 to 0"));
    EXPECT_EQ(drill.job.effects<Replace>().size(), strategy == Strategy::replace ? 2 : 0);
  });
}

/// Does one thing to the job, and says what.
std::string disturb(Drill& drill, bool may_go_back) {
  Job& job = drill.job;
  const Rank rank = rank_at(job.random()() % 4);
  const std::uint64_t lot = job.random()() % 12;
  const std::string whom = " " + std::to_string(number(rank));
  if (lot < 4) {
    auto kind = static_cast<FaultKind>(lot);
    if (kind >= FaultKind::corrupted && !may_go_back) kind = FaultKind::memory;
    const auto moment = static_cast<Moment>(job.random()() % 2);
    drill.script.mishaps.push_back(
        {kind, {number(rank)}, std::nullopt, moment, job.random()() % 2 == 0});
    return std::string(name_of(kind)) + whom;
  }
  if (lot < 7) {
    lot == 4 ? job.freeze(rank) : job.kill(rank);
    return (lot == 4 ? "freeze" : "kill") + whom;
  }
  constexpr std::array kWishes{Wish::pause, Wish::proceed, Wish::migrate, Wish::shrink, Wish::grow};
  constexpr std::array kNames{"pause", "proceed", "migrate", "shrink", "grow"};
  const Wish wish = kWishes.at(lot - 7);
  job.wish({wish, wish == Wish::grow ? all_ranks(4) : std::vector{rank}});
  return kNames.at(lot - 7) + whom;
}

/// Returns the origins of its repairs.
std::vector<Origin> play_mixed(std::uint64_t seed, const Cast& clean) {
  const Folder folder;
  sim::Setup setup{.seed = seed, .chunk_bytes = 1024, .burst = 4, .routine = folder.routine(4)};
  if (clean.script.positions) setup.min_ranks = 2;
  if (seed % 7 == 0)
    setup.orchestrator = [](const Offer& offer) { return Choice{0, offer.strategies.front()}; };
  Drill drill(setup, clean.script);
  drill.run_to(1);  // By now the first checkpoint is in place.
  std::string story = fmt::format("seed {}", seed);
  const bool dumps = seed % 3 == 0;
  for (int count = 0; count < 6; ++count) {
    drill.job.run(drill.job.random()() % (seed % 2 == 0 ? 100 : 400));
    if (drill.frontier() >= 9) break;                // No rank is replaced after the closing vote.
    story += "; " + disturb(drill, count % 3 == 0);  // A third going back could end the job.
    if (dumps && count == 3) drill.job.wish({Wish::dump, {}, "it was asked for"});
    if (dumps && count == 1 && clean.script.positions) drill.job.evict(Rank{2});
  }
  SCOPED_TRACE(story);
  drill.job.wish({Wish::proceed});
  EXPECT_NO_THROW(drill.job.settle());
  if (dumps && drill.results.empty()) {
    const Unrepaired ending = drill.job.effects<Unrepaired>().at(0);
    EXPECT_THAT(ending.cause.text,
                HasSubstr(ending.resumable ? "the job was saved"
                                           : "could not be saved: no rank with a good copy"));
    EXPECT_TRUE(drill.has_no_wrong_bits(clean));
    Drill(setup, clean.script).expect_same_bits(clean);
  } else {
    drill.expect_same_bits(clean);
  }
  return drill.origins();
}

TEST(MixedSweep, KillsReportsAndWishes) {
  const std::array clean{rehearse({.steps = 10}), rehearse(with_shards(10, 1)),
                         rehearse(with_shards(10, 3)), rehearse(with_shards(10, 0)),
                         rehearse({.positions = 37})};
  const auto [first, last] = chosen_seeds("0-199");
  std::map<Origin, std::uint64_t> origins;
  for (std::uint64_t seed = first; seed <= last; ++seed) {
    for (const Origin origin : play_mixed(seed, clean.at(seed % clean.size()))) ++origins[origin];
  }
  if (last - first < 199) return;
  for (const Origin origin : {Origin::memory, Origin::snapshot, Origin::checkpoint})
    EXPECT_GT(origins[origin], (last - first) / 10);
}

}  // namespace
}  // namespace standfast::sim
