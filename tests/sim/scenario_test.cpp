// Faults and their exact outcomes. Unless one says otherwise there are four ranks, ranks 0 and 2
// hold one shard and ranks 1 and 3 the other, and the fault comes in step 2.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "sim/cluster.hpp"
#include "sim/drill.hpp"

namespace standfast::sim {
namespace {

using recovery::Choice;
using recovery::Offer;
using recovery::Replace;
using recovery::Unrepaired;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using wire::Origin;
using Counts = std::map<std::string, int>;

constexpr std::uint64_t kSeeds = 8;

/// Every rank resumes after one retry. Returns the transfers.
std::vector<std::string> expect_retry(const Script& script, Origin origin, const Counts& counts) {
  const Cast clean = rehearse(script);
  std::vector<std::string> sends;
  for_seeds(kSeeds, [&](sim::Setup setup) {
    const Folder folder;
    if (origin == Origin::checkpoint) setup.routine = folder.routine(2);
    Drill drill(setup, script);
    drill.expect_same_bits(clean);
    EXPECT_EQ(drill.counts(), counts);
    EXPECT_THAT(drill.origins(), ElementsAre(origin));
    EXPECT_THAT(drill.strategies(), ::testing::Each(Strategy::retry));
    EXPECT_THAT(drill.job.effects<Replace>(), IsEmpty());
    EXPECT_THAT(drill.job.effects<recovery::Execute>(), IsEmpty()) << "there is no dump";
    EXPECT_EQ(drill.replays(), origin == Origin::checkpoint ? 1 : 0);
    if (setup.seed > 0) {
      EXPECT_EQ(drill.calls_of("send"), sends);
    }
    sends = drill.calls_of("send");
    for (const std::string& send : sends)
      EXPECT_THAT(drill.calls, ::testing::Contains("receive" + send.substr(4)));
  });
  return sends;
}

void expect_exit(const Script& script, const std::string& text, const Counts& counts,
                 std::uint64_t seeds = kSeeds) {
  for_seeds(seeds, [&](const sim::Setup& setup) {
    Drill drill(setup, script);
    drill.expect_errors(4, text);
    EXPECT_EQ(drill.counts(), counts);
  });
}

/// Starts a host for each rank, and standbys.
void open(Cluster& cluster, int standbys) {
  for (std::uint32_t node = 0; node < cluster.plan.hosts; ++node) cluster.start(node);
  for (int count = 0; count < standbys; ++count) cluster.start({});
}

TEST(Scenario, S01_TheOrchestratorRefuses) {
  for_seeds(kSeeds, [](sim::Setup setup) {
    setup.orchestrator = [](const Offer&) { return Choice{}; };
    Drill drill(setup, {.mishaps = {{}}});
    drill.expect_errors(4,
                        "rank 3 (host sim, pid 4) reported a memory fault: so says the script, "
                        "and there is no repair: the orchestrator refused");
    EXPECT_THAT(drill.calls, IsEmpty());
    const std::vector<Offer> offers = drill.job.effects<Offer>();
    ASSERT_EQ(offers.size(), 1);
    ASSERT_EQ(offers[0].incidents.size(), 1);
    EXPECT_EQ(offers[0].incidents[0].rank, Rank{3});
    EXPECT_EQ(offers[0].incidents[0].kind, FaultKind::memory);
    EXPECT_THAT(offers[0].strategies,
                ElementsAre(Strategy::retry, Strategy::replace, Strategy::exit));
  });
}

TEST(Scenario, S02_TheRepairCallbacksFail) {
  for_seeds(kSeeds, [](sim::Setup setup) {
    setup.orchestrator = [](const Offer& offer) { return Choice{0, offer.strategies.front()}; };
    Drill drill(setup, {.mishaps = {{}}, .failing = {"send", "receive"}});
    drill.expect_errors(4, "it is stuck");
    EXPECT_THAT(drill.strategies(), ElementsAre(Strategy::retry, Strategy::exit));
    EXPECT_EQ(drill.counts(), (Counts{{"stop", 4}, {"clean", 4}, {"send", 1}, {"receive", 1}}));
  });
}

TEST(Scenario, S03_NoCommandReachesARank) {
  for_seeds(kSeeds, [](sim::Setup setup) {
    setup.command_copies = 0;
    Drill drill(setup, {.mishaps = {{}}});
    drill.expect_errors(0, "rank 3 (host sim, pid 4) reported a memory fault");
    EXPECT_THAT(drill.calls, IsEmpty());
    EXPECT_EQ(drill.job.effects<recovery::Remove>().size(), 4);
    EXPECT_LE(drill.job.elapsed(), kTimeout + kHeartbeatTimeout);
  });
}

TEST(Scenario, S03_NoHostReachesAnother) {
  for_seeds(kSeeds, [](const sim::Setup& setup) {
    Cast cast({.mishaps = {{}}});
    Cluster cluster({.seed = setup.seed, .hosts = 4}, cast.program());
    open(cluster, 0);
    ASSERT_TRUE(
        cluster.run_until([&] { return !cluster.audit.orders<recovery::Reported>().empty(); }));
    const Duration cut_at = cluster.elapsed();
    for (Host& host : cluster.hosts) cluster.isolate({&host}, kTimeout);
    cluster.settle();
    EXPECT_THAT(cluster.audit.findings, IsEmpty());
    EXPECT_THAT(cast.calls, IsEmpty());
    EXPECT_TRUE(cast.results.empty());
    for (const Host& host : cluster.hosts) EXPECT_NE(host.ending.value().status, 0);
    EXPECT_LE(cluster.elapsed() - cut_at,
              membership::Council::patience(kHeartbeatTimeout) + kHeartbeatTimeout);
  });
}

TEST(Scenario, S04_NoReplicaAndNoSnapshots) {
  expect_retry({.sets = {{.name = "dense", .count = 1}},
                .protection = {.snapshot_every = 0},
                .mishaps = {{}}},
               Origin::checkpoint,
               {{"stop", 4}, {"clean", 4}, {"load", 3}, {"rebuild", 1}, {"rollback", 4}});
}

TEST(Scenario, S05_MemoryFaultsThatHitNoState) {
  const Script script{
      .mishaps = {{.ranks = {0, 3}, .moment = Moment::before_commit, .hit = false}}};
  const Counts counts{{"stop", 4}, {"clean", 4}, {"rollback", 4}};
  expect_retry(script, Origin::memory, counts);

  sim::Setup setup;
  setup.orchestrator = [](const Offer&) { return std::nullopt; };
  Drill drill(setup, script);
  ASSERT_TRUE(drill.await<Offer>());
  drill.job.feed(recovery::Advised{false});  // It cannot be reached.
  drill.expect_same_bits(rehearse(script));
  EXPECT_EQ(drill.counts(), counts);
}

TEST(Scenario, S06_LinkFaults) {
  for (const Moment moment : {Moment::before_commit, Moment::in_update}) {
    expect_retry({.mishaps = {{.kind = FaultKind::link, .ranks = {0, 3}, .moment = moment}}},
                 Origin::memory, {{"stop", 4}, {"clean", 4}, {"rollback", 4}});
  }
}

void expect_two_transfers(const Replicas& set) {
  for (const Moment moment : {Moment::before_commit, Moment::in_update}) {
    EXPECT_THAT(
        expect_retry({.sets = {set}, .mishaps = {{.ranks = {0, 3}, .moment = moment}}},
                     Origin::memory,
                     {{"stop", 4}, {"clean", 4}, {"send", 2}, {"receive", 2}, {"rollback", 4}}),
        ElementsAre("send dense 1 to 3", "send dense 2 to 0"));
  }
}

TEST(Scenario, S07_MemoryFaultsThatHitState) {
  expect_two_transfers({.name = "dense", .count = 2});
}

TEST(Scenario, S08_AnExplicitShift) {
  expect_two_transfers({.name = "dense", .count = 2, .shift = 2});
}

TEST(Scenario, S09_NeighboursAsHolders) {
  EXPECT_THAT(
      expect_retry(
          {.sets = {{.name = "dense", .count = 2, .shift = 1}}, .mishaps = {{.ranks = {0}}}},
          Origin::memory,
          {{"stop", 4}, {"clean", 4}, {"send", 1}, {"receive", 1}, {"rollback", 4}}),
      ElementsAre("send dense 1 to 0"));
}

TEST(Scenario, S10_TheRepairOrderIsTooLarge) {
  expect_exit({.empty_sets = 2100, .mishaps = {{.ranks = {0, 3}}}}, "more than 4096 transfers",
              {{"stop", 4}, {"clean", 4}}, 1);
}

TEST(Scenario, S11_CleanFailsOnEveryRank) {
  expect_exit({.mishaps = {{}}, .failing = {"clean"}}, "it is stuck", {{"stop", 4}, {"clean", 4}});
}

TEST(Scenario, S12_TwoRanksAreCorrupted) {
  expect_retry({.mishaps = {{.kind = FaultKind::corrupted, .ranks = {0, 3}}}}, Origin::checkpoint,
               {{"stop", 4}, {"clean", 4}, {"load", 2}, {"rebuild", 2}, {"rollback", 4}});
}

TEST(Scenario, S13_AllReportANumericalFault) {
  expect_retry({.mishaps = {{.kind = FaultKind::numerical, .ranks = {0, 1, 2, 3}}}},
               Origin::checkpoint, {{"stop", 4}, {"clean", 4}, {"load", 4}, {"rollback", 4}});
}

TEST(Scenario, S14_TheSenderDiesThenTheReplacementThenRank0) {
  const Script script{.steps = 6, .sets = {{.name = "dense"}}};
  const Cast clean = rehearse(script);
  for_seeds(4 * kSeeds, [&](const sim::Setup& setup) {
    Drill drill(setup, script);
    // While the arrays are on their way, or in the callback that follows them.
    const auto kill_in_transfer = [&](bool sender) {
      ASSERT_TRUE(drill.await<recovery::Install>());
      const wire::Move move = drill.job.effects<recovery::Install>().back().repair.moves.at(0);
      const Rank victim = sender ? move.from : move.to;
      const std::size_t calls = drill.calls_of(sender ? "send" : "receive").size();
      drill.reached.clear();
      ASSERT_TRUE(drill.job.run_until([&] {
        return setup.seed % 2 == 0 ? drill.reached.contains(number(victim))
                                   : drill.calls_of(sender ? "send" : "receive").size() > calls;
      }));
      EXPECT_EQ(drill.reached.at(number(victim)).first, wire::Point::repair);
      drill.job.kill(victim);
    };
    drill.run_to(2);
    drill.job.kill(Rank{3});
    kill_in_transfer(true);
    kill_in_transfer(false);
    ASSERT_TRUE(drill.await<recovery::Install>());
    drill.job.kill(Rank{0});
    drill.expect_same_bits(clean);
    EXPECT_EQ(drill.job.effects<Replace>().size(), 4);
    EXPECT_THAT(drill.origins(), ::testing::Each(Origin::memory));
    EXPECT_EQ(drill.replays(), 0);
  });
}

/// The first offer is left open. The repair must come from one that is made after it.
void answer_later_offers(Cluster& cluster) {
  for (std::size_t answered = 1;
       cluster.run_until([&] { return cluster.audit.orders<Offer>().size() > answered; });
       ++answered) {
    const Offer offer = cluster.audit.orders<Offer>().at(answered);
    cluster.host(offer.host).submit(Choice{offer.id, offer.strategies.front()});
  }
  EXPECT_TRUE(cluster.audit.orders<recovery::Chosen>().at(0).by_orchestrator);
}

TEST(Scenario, S15_TheControllersHostDiesInEachPhase) {
  const Script script{.sets = {{.name = "dense"}}, .mishaps = {{}}};
  const Cast clean = rehearse(script);
  for (const std::string phase :
       {"deciding", "offer", "stop", "clean", "transfer", "receive", "rollback"}) {
    SCOPED_TRACE(phase);
    for_seeds(kSeeds / 2, [&](const sim::Setup& setup) {
      Cast cast(script);
      Cluster cluster({.seed = setup.seed, .hosts = 4, .orchestrated = phase == "offer"},
                      cast.program());
      open(cluster, 1);
      ASSERT_TRUE(cluster.run_until([&] {
        if (phase == "deciding") return cluster.audit.phase() == Audit::Phase::deciding;
        if (phase == "offer") return !cluster.audit.orders<Offer>().empty();
        if (phase == "transfer") return cast.reached[3].first == wire::Point::repair;
        return !cast.calls_of(phase).empty();
      }));
      Host& controller = *cluster.controller();
      controller.kill();
      if (phase == "offer") answer_later_offers(cluster);
      cluster.settle();
      EXPECT_THAT(cluster.audit.findings, IsEmpty());
      EXPECT_EQ(cast.results.size(), 4) << ::testing::PrintToString(cast.errors);
      EXPECT_TRUE(cast.has_no_wrong_bits(clean));
      EXPECT_EQ(cast.replays(), 0);
      for (const Host& host : cluster.hosts) {
        if (&host == &controller) continue;
        EXPECT_EQ(host.ending.value().status, 0) << host.name() << ": " << host.ending->reason;
      }
    });
  }
}

TEST(Scenario, S16_BothHoldersOfAShardDie) {
  for (const std::uint64_t snapshot_every : {1, 0}) {
    const Script script{.steps = 6, .protection = {.snapshot_every = snapshot_every}};
    const Cast clean = rehearse(script);
    for_seeds(kSeeds, [&](sim::Setup setup) {
      const Folder folder;
      setup.routine = folder.routine(2);
      Drill drill(setup, script);
      drill.run_to(4);
      drill.job.kill(Rank{1});
      drill.job.kill(Rank{3});
      drill.expect_same_bits(clean);
      EXPECT_THAT(drill.origins(),
                  ElementsAre(snapshot_every == 1 ? Origin::snapshot : Origin::checkpoint));
      EXPECT_EQ(drill.calls_of("load").size(), snapshot_every == 1 ? 0 : 4);
      EXPECT_GE(drill.rollbacks.at(0).step, snapshot_every == 1 ? 3 : 2);
    });
  }
}

TEST(Scenario, S17_KillsAtTheEdgesOfTheLoop) {
  const Cast clean = rehearse({});
  const std::vector<std::pair<wire::Point, Step>> places{
      {wire::Point::idle, Step{0}},       {wire::Point::update, Step{0}},
      {wire::Point::idle, Step{3}},       {wire::Point::update, Step{3}},
      {wire::Point::checkpoint, Step{2}}, {wire::Point::checkpoint, Step{4}}};
  for (const auto& place : places) {
    SCOPED_TRACE(::testing::PrintToString(place));
    for_seeds(kSeeds, [&](sim::Setup setup) {
      const Folder folder;
      setup.routine = folder.routine(2);
      const int victim = static_cast<int>(setup.seed % 4);
      Drill drill(setup, {});
      drill.run_to(0);
      ASSERT_TRUE(drill.job.run_until(
          [&] { return drill.reached.contains(victim) && drill.reached[victim] == place; }));
      drill.job.kill(Rank{victim});
      drill.expect_same_bits(clean);
      EXPECT_EQ(drill.job.effects<Replace>().size(), 1);
      EXPECT_EQ(drill.replays(), 0);
    });
  }
}

TEST(Scenario, S17_AKillAfterTheClosingVote) {
  const Cast clean = rehearse({});
  for_seeds(kSeeds, [&](const sim::Setup& setup) {
    Drill drill(setup, {});
    ASSERT_TRUE(drill.job.run_until([&] { return drill.past_the_loop.contains(2); }));
    drill.job.kill(Rank{2});
    drill.job.settle();
    EXPECT_EQ(drill.results.size(), 3);
    EXPECT_TRUE(drill.has_no_wrong_bits(clean));
    const Unrepaired ending = drill.job.effects<Unrepaired>().at(0);
    EXPECT_THAT(ending.cause.text, HasSubstr("rank 2 (host sim, pid 3) was killed"));
    EXPECT_FALSE(ending.resumable);
  });
}

}  // namespace
}  // namespace standfast::sim
