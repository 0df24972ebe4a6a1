// Hosts that drain or are lost, at any moment, in jobs that can migrate, shrink or dump.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "sim/cluster.hpp"
#include "sim/drill.hpp"

namespace standfast::sim {
namespace {

using recovery::Finished;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::PrintToString;

constexpr std::uint64_t kSeeds = 24;
constexpr std::uint32_t kHosts = 4;

/// A rank on each of four hosts.
struct Fleet : Cast {
  Fleet(Plan plan, const Script& with, int standbys)
      : Cast(with), cluster(std::move(plan), program()) {
    for (std::uint32_t node = 0; node < kHosts; ++node) cluster.start(node);
    for (int count = 0; count < standbys; ++count) cluster.start({});
    cluster.run_until(
        [this] { return frontier() > 0 && cluster.hosts.back().delegate.admitted(); });
    linger();
  }

  void linger(std::size_t most = 500) { cluster.run(cluster.random()() % most); }
  Host& any_host() { return cluster.hosts[cluster.random()() % kHosts]; }
  template <typename Order>
  bool await(std::size_t count = 1) {
    return cluster.run_until([&] { return cluster.audit.orders<Order>().size() >= count; });
  }
  Finished finish(const Cast& clean) {
    cluster.settle();
    EXPECT_THAT(cluster.audit.findings, IsEmpty());
    EXPECT_TRUE(has_no_wrong_bits(clean));
    return cluster.audit.orders<Finished>().at(0);
  }
  void expect_same_bits(const Cast& clean, std::size_t ranks = kHosts) {
    const Finished ending = finish(clean);
    EXPECT_EQ(ending.status, 0) << ending.reason;
    EXPECT_EQ(results.size(), ranks) << PrintToString(errors);
  }

  Cluster cluster;
};

Script replicated() { return {.steps = 12}; }

Script sharded() {
  return {
      .steps = 12, .sets = {{.name = "shards", .count = 1}}, .protection = {.snapshot_every = 1}};
}

TEST(Drains, AStandbyTakesOverAndNoStepIsLost) {
  const std::array clean{rehearse(replicated()), rehearse(sharded())};
  for_seeds(kSeeds, [&](const sim::Setup& setup) {
    const Cast& model = clean.at(setup.seed % 2);
    Fleet fleet({.seed = setup.seed, .hosts = kHosts}, model.script, 1);
    Host& leaving = fleet.any_host();
    leaving.drain();
    fleet.expect_same_bits(model);
    EXPECT_EQ(fleet.replays(), 0);
    EXPECT_EQ(leaving.ending.value().reason, "it was drained");
  });
}

TEST(Drains, EitherEndOfAMigrationMayDie) {
  const std::array clean{rehearse(replicated()), rehearse(sharded())};
  for_seeds(kSeeds, [&](const sim::Setup& setup) {
    const Cast& model = clean.at(setup.seed % 2);
    Fleet fleet({.seed = setup.seed, .hosts = kHosts}, model.script, 2);
    Host& leaving = fleet.any_host();
    leaving.drain();
    ASSERT_TRUE(fleet.await<recovery::Place>());
    const recovery::Place place = fleet.cluster.audit.orders<recovery::Place>().front();
    fleet.linger(20);
    const std::array victims{leaving.id(), place.host, place.source};
    fleet.cluster.host(victims.at(setup.seed % victims.size())).kill();
    fleet.expect_same_bits(model);
  });
}

TEST(Drains, IfAllHostsGoOneByOneTheLastOnesDump) {
  const std::array clean{rehearse(replicated()), rehearse(sharded())};
  for_seeds(kSeeds, [&](sim::Setup setup) {
    const Cast& model = clean.at(setup.seed % 2);
    const Folder folder;
    setup.routine = folder.routine(0);
    Fleet fleet({.seed = setup.seed, .hosts = kHosts, .routine = setup.routine}, model.script, 1);
    for (Host& host : fleet.cluster.hosts) {
      host.drain();
      fleet.linger(setup.seed % 3 == 0 ? 1 : 400);
    }
    const Finished ending = fleet.finish(model);
    ASSERT_EQ(ending.status, recovery::kResumable) << ending.reason;
    Drill rerun(setup, model.script);
    rerun.expect_same_bits(model);
    EXPECT_EQ(rerun.commits.begin()->first, fleet.frontier());
  });
}

TEST(LostHosts, TheJobShrinksAndGrowsWhenAHostComes) {
  const Cast clean = rehearse({.steps = 60, .positions = 61});
  for_seeds(kSeeds, [&](const sim::Setup& setup) {
    Fleet fleet({.seed = setup.seed, .hosts = kHosts, .min_ranks = 2}, clean.script, 0);
    Host& leaving = fleet.cluster.hosts[1 + (setup.seed % 3)];  // The first has the endpoint.
    setup.seed % 2 == 0 ? leaving.kill() : leaving.drain();
    ASSERT_TRUE(fleet.await<recovery::Recovered>());
    fleet.linger(100);
    fleet.cluster.start({});
    fleet.expect_same_bits(clean);
    EXPECT_THAT(fleet.sizes, ElementsAre(2, 4));
    EXPECT_EQ(fleet.replays(), 0);
  });
}

TEST(Drains, RanksWhoseHostAndBuddyLeaveTogetherCanComeBack) {
  const Cast clean = rehearse({.steps = 120, .positions = 121});
  for_seeds(kSeeds / 4, [&](const sim::Setup& setup) {
    Fleet fleet({.seed = setup.seed, .hosts = kHosts, .min_ranks = 2}, clean.script, 0);
    fleet.cluster.hosts[2].drain();
    fleet.cluster.hosts[3].drain();
    ASSERT_TRUE(fleet.await<recovery::HostLost>(2));
    fleet.cluster.start({});
    fleet.cluster.start({});
    fleet.expect_same_bits(clean);
    EXPECT_THAT(fleet.sizes, ElementsAre(2, 4));
  });
}

TEST(LostHosts, ShardsComeFromTheBuddyOrWithoutItFromTheCheckpoint) {
  const Cast clean = rehearse(sharded());
  for_seeds(kSeeds, [&](const sim::Setup& setup) {
    const Folder folder;
    Fleet fleet({.seed = setup.seed, .hosts = kHosts, .routine = folder.routine(2)}, clean.script,
                2);
    const bool both = setup.seed % 2 == 0;
    fleet.cluster.hosts[1].kill();
    if (both) fleet.cluster.hosts[2].kill();
    fleet.expect_same_bits(clean);
    EXPECT_EQ(fleet.cluster.audit.orders<recovery::Install>().back().repair.plan.origin,
              both ? wire::Origin::checkpoint : wire::Origin::snapshot);
  });
}

}  // namespace
}  // namespace standfast::sim
