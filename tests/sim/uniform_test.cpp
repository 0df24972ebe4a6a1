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

using enum Collective;
using Outcomes = std::vector<std::string>;

/// What the ranks run: the same shapes in the world and in each further group.
struct Script {
  Script(const Setup& with, const std::vector<Shape>& shapes,
         const std::vector<std::vector<Rank>>& subgroups = {})
      : setup(with), groups{all_ranks(with.ranks)} {
    groups.insert(groups.end(), subgroups.begin(), subgroups.end());
    std::mt19937_64 random(setup.seed);
    for (const Shape& shape : shapes) {
      for (std::size_t group = 0; group < groups.size(); ++group)
        tasks.emplace_back(group, Task(shape, groups[group].size(), random));
    }
  }

  Setup setup;
  std::vector<std::vector<Rank>> groups;
  std::vector<std::pair<std::size_t, Task>> tasks;
};

/// One run of a script: a mismatch, then the tasks with three in flight. Each rank exits as soon as
/// its last is done.
class Stream {
 public:
  explicit Stream(const Script& script)
      : outcomes(script.groups.size()),
        job(script.setup, [this, &script](Process& process) { play(process, script); }) {}

  /// Whether, in each group, those who ran to the end all saw the same.
  [[nodiscard]] bool uniform() const {
    return std::ranges::all_of(outcomes, [](const auto& by_rank) {
      return std::ranges::all_of(
          by_rank, [&](const auto& entry) { return entry.second == by_rank.begin()->second; });
    });
  }

  [[nodiscard]] bool forwarded() const {
    return std::ranges::any_of(job.effects<recovery::Decided>(), [](const auto& decided) {
      return decided.verdict.last.has_value();
    });
  }

  std::vector<std::map<int, Outcomes>> outcomes;  ///< By group and rank.
  std::set<int> blamed;
  Job job;

 private:
  void play(Process& process, const Script& script) {
    std::map<std::size_t, End*> ends{{0, &process.world()}};
    for (std::size_t group = 1; group < script.groups.size(); ++group) {
      if (std::ranges::count(script.groups[group], process.place().rank) > 0)
        ends[group] = &process.attach(group, script.groups[group]);
    }
    std::map<std::size_t, Outcomes> seen;
    const auto note = [&](std::size_t group, const Status& status) {
      seen[group].push_back(status.ok() ? "ok" : status.error().message());
      if (status.ok() || status.error().kind() != ErrorKind::peer_failed) return;
      blamed.insert(status.error().ranks().begin(), status.error().ranks().end());
    };
    note(0, process.run({.options = {process.rank() == 1 ? "odd" : ""}}));

    std::list<std::pair<std::size_t, Attempt>> attempts;
    const auto finish_down_to = [&](std::size_t left) {
      for (; attempts.size() > left; attempts.pop_front())
        note(attempts.front().first, attempts.front().second.finish());
    };
    for (const auto& [group, task] : script.tasks) {
      if (ends.contains(group)) attempts.emplace_back(group, Attempt(process, *ends[group], task));
      finish_down_to(2);
    }
    finish_down_to(0);
    for (const auto& [group, list] : seen) outcomes[group][process.rank()] = list;
  }
};

std::size_t length_of(const Script& script) {
  Stream clean(script);
  clean.job.settle();
  return clean.job.steps();
}

/// Small and large of one collective, in the world and in two groups that overlap. A moment is one
/// frame, one control message or one poll.
class EveryMoment : public ::testing::TestWithParam<Shape> {};

TEST_P(EveryMoment, AKillLeavesOneOutcome) {
  Shape small = GetParam();
  small.count = 2;
  const Script script({.seed = number(small.kind), .ranks = 3, .chunk_bytes = 1024},
                      {small, GetParam()}, {{Rank{1}, Rank{0}}, {Rank{1}, Rank{2}}});
  std::set<Outcomes> different;
  for (std::size_t moment = 0, end = length_of(script); moment < end; ++moment) {
    for (const int victim : {0, 1, 2}) {
      Stream stream(script);
      stream.job.run(moment);
      stream.job.kill(Rank{victim});
      stream.job.settle();
      ASSERT_TRUE(stream.uniform()) << "moment " << moment << ", rank " << victim;
      ASSERT_GE(stream.outcomes[0].size(), 2);
      EXPECT_THAT(stream.blamed, ::testing::IsSubsetOf({victim}));
      EXPECT_EQ(stream.job.elapsed(), Duration::zero()) << "a death needs no timeout";
      if (victim != 1) {
        EXPECT_EQ(stream.outcomes[victim == 0 ? 2 : 1].at(1), Outcomes(2, "ok"))
            << "it broke a group that it is not in";
      }
      different.insert(stream.outcomes[0].begin()->second);
    }
  }
  EXPECT_GE(different.size(), 8) << "the kills should have cut the world's stream at many places";
}

std::vector<Shape> large_shapes() {
  std::vector<Shape> shapes{{allreduce, 1500, DataType::byte, Op::custom, 3}};
  for (const Collective kind : every_collective()) shapes.push_back({kind, 1030});
  return shapes;
}

INSTANTIATE_TEST_SUITE_P(Uniform, EveryMoment, ::testing::ValuesIn(large_shapes()),
                         [](const auto& tested) {
                           return std::string(wire::name_of(wire::kind_of(tested.param.kind))) +
                                  "_" + std::string(name_of(tested.param.op));
                         });

Script mixed_script(Setup setup) {
  setup.ranks = 3 + (setup.seed % 3);
  setup.chunk_bytes = 1024;
  std::mt19937_64 random(setup.seed);
  std::vector<Shape> shapes;
  for (const Collective small : {allreduce, broadcast, allgather}) {
    shapes.push_back({small, 3});
    shapes.push_back({every_collective()[random() % 16], random() % 2 == 0 ? 2U : 1100U});
  }
  return {setup, shapes, {{Rank{2}, Rank{0}, Rank{1}}}};
}

/// Kills or freezes one rank, and often a second one. Returns whether that came during an
/// agreement.
bool lose_ranks(Stream& stream, const Script& script) {
  Job& job = stream.job;
  const auto strike = [&] {
    const Rank victim = rank_at(job.random()() % script.setup.ranks);
    job.random()() % 4 == 0 ? job.freeze(victim) : job.kill(victim);
  };
  job.run(job.random()() % length_of(script));
  strike();
  while (job.effects<recovery::Remove>().empty() && job.step()) {
  }
  job.run(job.random()() % 12);
  const bool again = job.random()() % 2 == 0 && job.effects<recovery::Decided>().size() < 2;
  if (again) strike();
  job.settle();
  return again;
}

TEST(Uniform, KillsAndFreezesFromManySeeds) {
  int forwarded = 0;
  int doubled = 0;
  for (std::uint64_t seed = 0; seed < 500; ++seed) {
    const Script script = mixed_script({.seed = seed});
    Stream stream(script);
    doubled += lose_ranks(stream, script) ? 1 : 0;
    ASSERT_TRUE(stream.uniform()) << "seed " << seed;
    ASSERT_GE(stream.outcomes[0].size(), script.setup.ranks - 2) << "seed " << seed;
    EXPECT_LE(stream.job.elapsed(), 3 * kHeartbeatTimeout) << "seed " << seed;
    forwarded += stream.forwarded() ? 1 : 0;
  }
  EXPECT_GT(forwarded, 10) << "too few runs left a survivor behind another";
  EXPECT_GT(doubled, 100) << "too few runs lost a rank during an agreement";
}

/// Whether some seed shows that `tamper` breaks the agreement.
bool is_noticed(const std::function<void(Rank, wire::Verdict&)>& tamper) {
  for (std::uint64_t seed = 0; seed < 500; ++seed) {
    const Script script = mixed_script({.seed = seed, .tamper = tamper});
    Stream stream(script);
    lose_ranks(stream, script);
    if (!stream.uniform()) return true;
  }
  return false;
}

TEST(Uniform, IsLostIfResultsAreNotForwarded) {
  EXPECT_TRUE(is_noticed([](Rank, wire::Verdict& verdict) {
    if (verdict.last)
      verdict = {verdict.group, Sequence{number(verdict.cut) - 1}, {}, verdict.cause};
  }));
}

TEST(Uniform, IsLostIfAnUnconfirmedOutputNeverCounts) {
  EXPECT_TRUE(is_noticed([](Rank, wire::Verdict& verdict) {
    if (!verdict.last) verdict.cut = Sequence{0};
  }));
}

TEST(Uniform, ASeedReplaysExactly) {
  const Script script = mixed_script({.seed = 7});
  Stream first(script);
  Stream second(script);
  lose_ranks(first, script);
  lose_ranks(second, script);
  EXPECT_EQ(first.job.steps(), second.job.steps());
  EXPECT_EQ(first.outcomes, second.outcomes);
}

TEST(Uniform, ARankThatComesAfterTheVerdictFailsToo) {
  for (std::uint64_t seed = 0; seed < 50; ++seed) {
    int failed = 0;
    Job job({.seed = seed, .ranks = 2}, [&](Process& process) {
      if (process.rank() == 1) process.pause(std::chrono::seconds(9));
      End& pair = process.attach(1, all_ranks(2));
      failed += process.run(pair, {.options = {.timeout = Seconds(1)}}).ok() ? 0 : 1;
    });
    job.settle();
    ASSERT_EQ(failed, 2) << "seed " << seed;
  }
}

TEST(Uniform, SurvivorsShrinkToOneGroupWheneverTheyAsk) {
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    std::map<int, std::vector<std::vector<Rank>>> groups;
    Job job({.seed = seed, .ranks = 5}, [&](Process& process) {
      std::vector<std::vector<Rank>> seen;
      for (End* group = &process.world();
           group->scope.place.size > 3 || !process.run(*group, {}).ok();) {
        while (process.run(*group, {}).ok()) {
        }
        group = &process.attach(seen.size() + 1, group->scope.members, true);
        seen.push_back(group->scope.members);
      }
      groups[process.rank()] = seen;
    });
    for (const int victim : {0, 3}) {
      job.run(job.random()() % 150);
      job.kill(Rank{victim});
    }
    job.settle();
    ASSERT_EQ(groups.size(), 3) << "seed " << seed;
    EXPECT_TRUE(groups[1] == groups[2] && groups[1] == groups[4]) << "seed " << seed;
    EXPECT_THAT(groups[1].back(), ::testing::ElementsAre(Rank{1}, Rank{2}, Rank{4}));
  }
}

}  // namespace
}  // namespace standfast::sim
