#include "launch/placement.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>

#include "launch/slurm.hpp"

namespace standfast::launch {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

os::Environment with(const os::Environment& base, os::Environment changes) {
  changes.insert(base.begin(), base.end());
  return changes;
}

os::Environment srun(os::Environment changes = {}) {
  return with({{"SLURM_JOB_ID", "71"},
               {"SLURM_STEP_ID", "0"},
               {"SLURM_STEP_NUM_TASKS", "8"},
               {"SLURM_STEP_NUM_NODES", "4"},
               {"SLURM_STEP_NODELIST", "gpu-[01-03,7]"},
               {"SLURM_NODEID", "1"},
               {"SLURM_GTIDS", "1,5"},
               {"SLURM_PROCID", "5"}},
              std::move(changes));
}

os::Environment torchrun(os::Environment changes = {}) {
  return with({{"TORCHELASTIC_RUN_ID", "none"},
               {"TORCHELASTIC_RESTART_COUNT", "0"},
               {"MASTER_ADDR", "first"},
               {"MASTER_PORT", "29500"},
               {"WORLD_SIZE", "5"},
               {"GROUP_WORLD_SIZE", "2"},
               {"GROUP_RANK", "1"},
               {"LOCAL_WORLD_SIZE", "3"},
               {"LOCAL_RANK", "1"},
               {"RANK", "3"}},
              std::move(changes));
}

Identity identity(const os::Environment& environment) {
  return identify(Variables(environment)).value().value();
}

Result<Placement> place(const os::Environment& environment) {
  const auto own = identify(Variables(environment));
  if (!own.ok()) return own.error();
  Patience patience(kForever, {});
  return locate(own.value().value(), Variables(environment), patience);
}

std::vector<std::string> nodes(const char* list, std::size_t most = 100) {
  return expand_nodes(list, most).value();
}

TEST(SlurmNodes, RangesKeepTheirPadding) {
  EXPECT_THAT(nodes("gpu-[01-03,7]"), ElementsAre("gpu-01", "gpu-02", "gpu-03", "gpu-7"));
  EXPECT_THAT(nodes("n[9-10],login,m[099-100]"), ElementsAre("n9", "n10", "login", "m099", "m100"));
  EXPECT_THAT(nodes("r[1-2]n[3,5].x"), ElementsAre("r1n3.x", "r1n5.x", "r2n3.x", "r2n5.x"));
  EXPECT_THAT(nodes("n[0-4000000000]x[0-4000000000],m", 2), ElementsAre("n0x0", "n0x1"));
}

TEST(SlurmNodes, AListThatIsNotOneIsRefused) {
  for (const char* list :
       {"", "a,,b", "n[", "n]", "n]1[", "n[]", "n[3-1]", "n[a]", "n[1-]", "n[[1]]"}) {
    const auto names = expand_nodes(list, 100);
    ASSERT_FALSE(names.ok()) << list;
    EXPECT_THAT(names.error().message(), HasSubstr("Slurm's node list"));
  }
}

TEST(Placement, UnderSrun) {
  const Placement placement = place(srun()).value();
  EXPECT_EQ(placement.size, 8U);
  EXPECT_EQ(placement.hosts, 4U);
  EXPECT_EQ(placement.host, 1U);
  EXPECT_THAT(placement.local, ElementsAre(Rank{1}, Rank{5}));
  const std::uint16_t port = placement.endpoints.at(0).port;
  EXPECT_THAT(placement.endpoints,
              ElementsAre(wire::Address{"gpu-01", port}, wire::Address{"gpu-02", port},
                          wire::Address{"gpu-03", port}));
}

TEST(Placement, StepsThatAreCloseInTimeShareNoPortAndNoAgent) {
  std::set<std::uint16_t> ports;
  std::set<std::string> names;
  for (int job = 0; job < 40; ++job) {
    for (int step = 0; step < 10; ++step) {
      const os::Environment environment = srun({{"SLURM_JOB_ID", std::to_string(5'000'000 + job)},
                                                {"SLURM_STEP_ID", std::to_string(step)}});
      ports.insert(place(environment).value().endpoints.at(0).port);
      names.insert(agent_name(identity(environment)));
    }
  }
  EXPECT_EQ(ports.size(), 400U);
  EXPECT_EQ(names.size(), 400U);
}

TEST(Placement, ATaskHasRoomForItsGpusOrElseItsCpus) {
  const auto room = [](os::Environment changes) {
    return SlurmStep::read(Variables(srun(std::move(changes)))).value().room;
  };
  EXPECT_EQ(room({}), 1U);
  EXPECT_EQ(room({{"SLURM_CPUS_PER_TASK", "6"}}), 6U);
  EXPECT_EQ(room({{"SLURM_CPUS_PER_TASK", "6"}, {"SLURM_GPUS_ON_NODE", "8"}}), 4U);
  EXPECT_EQ(room({{"SLURM_CPUS_PER_TASK", "6"}, {"SLURM_GPUS_ON_NODE", "1"}}), 1U);
  EXPECT_EQ(room({{"SLURM_GPUS_PER_TASK", "2"}, {"SLURM_GPUS_ON_NODE", "8"}}), 2U);
}

TEST(Placement, UnderTorchrun) {
  const Placement placement = place(torchrun()).value();
  EXPECT_EQ(placement.size, 5U);
  EXPECT_EQ(placement.host, 1U);
  EXPECT_THAT(placement.local, ElementsAre(Rank{2}, Rank{3}, Rank{4}));
  EXPECT_THAT(placement.endpoints, ElementsAre(wire::Address{"first", 14500}));
}

TEST(Identity, ARestartOfTorchrunHasANewAgentInTheSameJob) {
  const Identity first = identity(torchrun());
  const Identity second = identity(torchrun({{"TORCHELASTIC_RESTART_COUNT", "1"}}));
  EXPECT_NE(agent_name(first), agent_name(second));
  EXPECT_EQ(job_id(first), job_id(second));
  EXPECT_NE(job_id(first), job_id(identity(torchrun({{"MASTER_PORT", "29501"}}))));
}

TEST(Identity, TheInnermostLauncherCounts) {
  const os::Environment mpirun = srun({{"PMIX_NAMESPACE", "7"}, {"PMIX_RANK", "2"}});
  EXPECT_EQ(identity(mpirun).rank, Rank{2});
  EXPECT_EQ(identity(torchrun(mpirun)).rank, Rank{3});
}

TEST(Identity, ABatchScriptAndTheShellOfSallocAreNoRanks) {
  for (const char* step : {"", "4294967290"})
    EXPECT_FALSE(identify(Variables(srun({{"SLURM_STEP_ID", step}}))).value());
}

TEST(Placement, VariablesThatMakeNoSenseAreNamed) {
  const std::vector<std::pair<os::Environment, const char*>> cases{
      {srun({{"SLURM_GTIDS", "1,8"}}), "SLURM_GTIDS takes a whole number from 0 to 7, not '8'"},
      {srun({{"SLURM_GTIDS", "5,5"}}), "SLURM_GTIDS names a rank twice"},
      {srun({{"SLURM_GTIDS", "1,2"}}), "this is rank 5 of 8 on 4 host(s), and this host has"},
      {srun({{"SLURM_STEP_NUM_TASKS", "100000"}}), "SLURM_STEP_NUM_TASKS takes"},
      {srun({{"SLURM_NODEID", ""}}), "SLURM_NODEID is not set"},
      {torchrun({{"RANK", "-1"}}), "RANK takes"},
      {torchrun({{"LOCAL_WORLD_SIZE", "4"}}), "LOCAL_WORLD_SIZE takes a whole number from 2 to 3"},
      {torchrun({{"MASTER_ADDR", ""}}), "MASTER_ADDR is not set"},
  };
  for (const auto& [environment, complaint] : cases) {
    const Result<Placement> placement = place(environment);
    ASSERT_FALSE(placement.ok()) << complaint;
    EXPECT_THAT(placement.error().message(), HasSubstr(complaint));
  }
}

}  // namespace
}  // namespace standfast::launch
