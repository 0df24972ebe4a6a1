// A job on several hosts keeps one history, and goes on wherever a quorum and its state are left.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "sim/nemesis.hpp"
#include "sim/seeds.hpp"

namespace standfast::sim {
namespace {

using recovery::HostLost;
using recovery::Install;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::PrintToString;

constexpr Duration kPatience = membership::Council::patience(kHeartbeatTimeout);

Plan plan_for(std::uint64_t seed) {
  constexpr std::array<std::pair<std::uint32_t, std::uint32_t>, 7> kShapes{
      {{2, 1}, {2, 2}, {3, 1}, {3, 1}, {3, 2}, {4, 1}, {5, 1}}};
  const auto [hosts, berths] = kShapes[seed % kShapes.size()];
  return {seed, hosts, berths, seed % 3 == 0};
}

/// One seed, played to its end.
struct Trial {
  explicit Trial(const Plan& plan) : campaign(plan), nemesis(campaign, plan.seed % 4 == 3) {
    try {
      nemesis.play();
      findings = nemesis.judge();
    } catch (const std::exception& problem) {
      findings.emplace_back(problem.what());
    }
  }

  Campaign campaign;
  Nemesis nemesis;
  std::vector<std::string> findings;
};

TEST(HostSweep, KillsFreezesCutsAndDelays) {
  const auto [first, last] = chosen_seeds("0-1999");
  std::map<std::string, std::uint64_t> seen;
  for (std::uint64_t seed = first; seed <= last; ++seed) {
    const Trial trial(plan_for(seed));
    EXPECT_THAT(trial.findings, IsEmpty())
        << "seed " << seed << ": " << PrintToString(trial.nemesis.story);
    const Cluster& cluster = trial.campaign.cluster;
    const auto is_stranded = [](const Host& host) {
      return host.ending && host.ending->reason.find("from a quorum") != std::string::npos;
    };
    const bool lost_hosts = !cluster.audit.orders<HostLost>().empty();
    const bool right = trial.campaign.has_right_bits();
    seen["right bits"] += right ? 1 : 0;
    seen["right bits without a host"] += right && lost_hosts ? 1 : 0;
    seen["several repairs"] += cluster.audit.orders<Install>().size() > 1 ? 1 : 0;
    seen["stranded hosts"] += std::ranges::any_of(cluster.hosts, is_stranded) ? 1 : 0;
    seen["not survivable"] += trial.nemesis.survivable() ? 0 : 1;
  }
  RecordProperty("seen", PrintToString(seen));
  if (last - first < 199) return;
  for (const auto& [what, count] : seen) EXPECT_GT(count, (last - first) / 20) << what;
}

TEST(HostSweep, ASeedReplaysExactly) {
  std::set<std::uint64_t> digests;
  for (std::uint64_t seed = 0; seed < 21; ++seed) {
    const Trial one(plan_for(seed));
    const Trial again(plan_for(seed));
    EXPECT_EQ(one.campaign.cluster.audit.digest, again.campaign.cluster.audit.digest);
    EXPECT_EQ(one.campaign.cluster.steps(), again.campaign.cluster.steps());
    EXPECT_EQ(one.nemesis.story, again.nemesis.story);
    digests.insert(one.campaign.cluster.audit.digest);
  }
  EXPECT_EQ(digests.size(), 21);
}

void expect_success(Campaign& campaign) {
  Cluster& cluster = campaign.cluster;
  cluster.settle();
  ASSERT_THAT(cluster.audit.findings, IsEmpty());
  EXPECT_TRUE(campaign.has_right_bits());
  for (const Host& host : cluster.hosts) {
    if (cluster.audit.ledger()->placement().find(host.id()) == nullptr) continue;
    EXPECT_EQ(host.ending.value().status, 0) << host.name() << ": " << host.ending->reason;
  }
}

/// Kills a rank, and runs for so many steps of its repair. False if that is over by then.
bool interrupt_a_repair(Campaign& campaign, std::size_t moment) {
  Cluster& cluster = campaign.cluster;
  const auto is_of_rank_1 = [](const Tenant& tenant) { return tenant.who.rank == Rank{1}; };
  Tenant& victim = *std::ranges::find_if(cluster.tenants, is_of_rank_1);
  victim.host->deck.kill(victim);
  return cluster.run(moment) && cluster.audit.orders<recovery::Recovered>().empty();
}

TEST(HostSweep, TheControllerIsLostInEveryPhaseOfARepair) {
  std::map<Audit::Phase, int> phases;
  for (std::size_t moment = 0; !HasFailure(); moment += 2) {
    SCOPED_TRACE(moment);
    Campaign campaign({.seed = moment});
    campaign.open(1);
    if (!interrupt_a_repair(campaign, moment)) break;
    ++phases[campaign.cluster.audit.phase()];
    Host& controller = *campaign.cluster.controller();
    if (moment % 4 == 0) {
      controller.kill();
    } else {
      controller.freeze(true);
      campaign.cluster.after(kHeartbeatTimeout + (6 * kBeat), [&] { controller.freeze(false); });
    }
    expect_success(campaign);
    EXPECT_EQ(campaign.cluster.audit.orders<HostLost>().size(), 1);
  }
  EXPECT_EQ(phases.size(), 4);
}

TEST(HostSweep, TheAuditFindsAControllerThatInheritsNothing) {
  const auto forget = [](recovery::Talk& talk) {
    auto* remark = std::get_if<recovery::Remark>(&talk);
    if (remark == nullptr) return;
    if (auto* promise = std::get_if<membership::Promise>(&remark->debate))
      promise->accepted.reset();
  };
  std::vector<std::string> findings;
  for (std::uint64_t seed = 0; seed < 1000 && findings.empty(); ++seed) {
    Campaign campaign({.seed = seed, .tamper = forget});
    campaign.open(1);
    interrupt_a_repair(campaign, seed % 50);
    campaign.cluster.controller()->kill();
    campaign.cluster.settle();
    findings = campaign.cluster.audit.findings;
  }
  EXPECT_THAT(findings, Contains(HasSubstr("two decrees in slot")));
}

/// The audit compares the ledger that it builds on the snapshot with the others', at every slot.
TEST(Admission, AHostThatJoinsInMidRepairKeepsTheSameLedger) {
  std::set<Audit::Phase> phases;
  for (std::size_t moment = 0; moment < 60; moment += 3) {
    Campaign campaign({.seed = moment});
    Cluster& cluster = campaign.cluster;
    campaign.open(0);
    // One rank does not answer Stop, and the repair waits until that is found.
    if (moment % 2 == 0) cluster.tenants.front().life = Tenant::Life::frozen;
    if (cluster.tenants.front().who.rank != Rank{1}) interrupt_a_repair(campaign, moment);
    Host& joiner = cluster.start({});
    cluster.run_until([&] { return joiner.delegate.admitted(); });
    if (joiner.admitted_in_a_repair) phases.insert(cluster.audit.phase());
    expect_success(campaign);
  }
  EXPECT_THAT(phases, ::testing::IsSupersetOf({Audit::Phase::deciding, Audit::Phase::gathering}));
}

TEST(Lobby, FourAreAdmittedAndOneStaysParkedInEveryOrder) {
  std::array<std::uint32_t, 5> order{0, 1, 2, 3, 4};
  std::uint64_t seed = 0;
  do {
    Campaign campaign({.seed = ++seed, .hosts = 4});
    Cluster& cluster = campaign.cluster;
    std::map<std::uint32_t, Host*> hosts;
    for (const std::uint32_t node : order) {
      hosts[node] = &cluster.start(node < 4 ? std::optional(node) : std::nullopt);
      cluster.run(seed % 12);
    }
    ASSERT_TRUE(
        cluster.run_until([&] { return cluster.protecting() && hosts[4]->delegate.admitted(); }));
    const recovery::Ledger& ledger = *cluster.audit.ledger();
    for (const Rank rank : all_ranks(4))
      EXPECT_EQ(ledger.layout().host_of(rank).id, hosts[number(rank)]->id());
    EXPECT_EQ(cluster.tenants.size(), 4);
    EXPECT_THAT(ledger.roll().hosts, Contains(hosts[4]->id()));
    EXPECT_THAT(ledger.roll().voters, ::testing::Not(Contains(hosts[4]->id())));
  } while (std::ranges::next_permutation(order).found);
}

TEST(Lobby, AJoinerThatIsKilledWhileItWaitsIsInNoView) {
  for (const std::uint32_t victim : {0U, 1U}) {
    Campaign campaign({});
    Cluster& cluster = campaign.cluster;
    const std::array waiting{&cluster.start(0), &cluster.start(1)};
    cluster.run_until([&] { return waiting[0]->delegate.lobby()->present().size() == 2; });
    waiting.at(victim)->kill();
    cluster.start(2);  // That would make three.
    cluster.run(20);
    cluster.start(victim);
    expect_success(campaign);
    EXPECT_FALSE(cluster.audit.ledger()->placement().knows(waiting.at(victim)->id()));
  }
}

TEST(Lobby, TheFirstHostIsStartedAgainAndTakesItsRankBack) {
  Campaign campaign({});
  campaign.open(0);
  campaign.cluster.door()->kill();
  const Host& successor = campaign.cluster.start(0);
  expect_success(campaign);
  EXPECT_EQ(campaign.cluster.audit.ledger()->layout().host_of(Rank{0}).id, successor.id());
}

/// Splits the hosts for good, and says which of them go on. The others must have stopped in time.
std::set<std::size_t> survivors(std::uint32_t hosts, std::size_t standbys,
                                const std::vector<std::size_t>& side) {
  Campaign campaign({.hosts = hosts});
  Cluster& cluster = campaign.cluster;
  campaign.open(standbys);
  std::vector<Host*> inside;
  inside.reserve(side.size());
  for (const std::size_t index : side) inside.push_back(&cluster.hosts[index]);
  cluster.isolate(inside, kForever);
  const Instant deadline = cluster.now() + kPatience + kHeartbeatTimeout;
  cluster.run_until([&] { return cluster.now() >= deadline; });
  EXPECT_THAT(cluster.audit.findings, IsEmpty());

  std::set<std::size_t> going_on;
  for (std::size_t index = 0; index < cluster.hosts.size(); ++index) {
    const Host& host = cluster.hosts[index];
    if (host.alive() || host.ending.value().with_the_job) {
      going_on.insert(index);
    } else {
      EXPECT_THAT(host.ending->reason, HasSubstr("cut off from a quorum"));
    }
  }
  return going_on;
}

TEST(Quorum, AMajorityGoesOnOrHalfWithTheLowest) {
  using Set = std::set<std::size_t>;
  EXPECT_EQ(survivors(2, 0, {0}), (Set{0}));
  EXPECT_EQ(survivors(2, 1, {0}), (Set{1, 2})) << "a standby makes up three";
  EXPECT_EQ(survivors(3, 0, {0}), (Set{1, 2}));
  EXPECT_EQ(survivors(3, 0, {2}), (Set{0, 1}));
  EXPECT_EQ(survivors(3, 2, {1, 2}), (Set{1, 2})) << "further standbys have no vote";
  EXPECT_EQ(survivors(4, 0, {0}), (Set{1, 2, 3}));
  EXPECT_EQ(survivors(4, 0, {0, 2}), (Set{0, 2}));
  EXPECT_EQ(survivors(4, 0, {1, 2}), (Set{0, 3}));
}

TEST(Quorum, TheLowerOfTwoHostsMayQuit) {
  Campaign campaign({.hosts = 2});
  campaign.open(0);
  campaign.cluster.door()->quit();
  campaign.keep_hosts_coming();
  expect_success(campaign);
}

TEST(Quorum, ANewcomerTakesOverAndUpdatesAHostThatHasNotHeardOfIt) {
  Campaign campaign({.hosts = 2});
  Cluster& cluster = campaign.cluster;
  campaign.open(0);
  Host& first = cluster.hosts[0];
  Host& behind = cluster.hosts[1];
  cluster.cut(first, behind, kForever);
  const Host& newcomer = cluster.start({});
  cluster.run_until([&] { return newcomer.delegate.admitted(); });
  first.kill();
  ASSERT_FALSE(behind.delegate.ledger().placement().knows(newcomer.id()));
  expect_success(campaign);
}

TEST(Quorum, NobodyIsBlamedOnceItIsHealed) {
  for (Duration time = kBeat; time < kPatience - (6 * kBeat); time += kBeat) {
    Campaign campaign({.seed = static_cast<std::uint64_t>(time / kBeat)});
    Cluster& cluster = campaign.cluster;
    campaign.open(0);
    for (Host& host : cluster.hosts) cluster.isolate({&host}, time);
    expect_success(campaign);
    EXPECT_THAT(cluster.audit.orders<HostLost>(), IsEmpty()) << time / kBeat << " beats";
  }
}

TEST(Quorum, OfTwoHostsThatReachOnlyTheControllerTheHigherGoes) {
  Campaign campaign({});
  Cluster& cluster = campaign.cluster;
  campaign.open(1);
  cluster.cut(cluster.hosts[1], cluster.hosts[2], kForever);
  expect_success(campaign);
  EXPECT_THAT(cluster.hosts[2].ending.value().reason, HasSubstr("is cut off from host h1"));
  EXPECT_EQ(cluster.audit.orders<HostLost>().size(), 1);
}

}  // namespace
}  // namespace standfast::sim
