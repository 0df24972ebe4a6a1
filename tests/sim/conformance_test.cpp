// Every collective gives the reference's bits, whatever the size, the ranks and the timing.
// Started as the ranks of a real job, the suite for that many ranks runs over the job's transports.

#include <gtest/gtest.h>

#include <list>
#include <numeric>
#include <set>

#include "kernels/reduce.hpp"
#include "kernels/target.hpp"
#include "os/system.hpp"
#include "rank/environment.hpp"
#include "sim/job.hpp"
#include "sim/workload.hpp"
#include "standfast/job.hpp"

namespace standfast::sim {
namespace {

using enum Collective;

constexpr std::array kReducing{allreduce, reduce, reduce_scatter, reduce_scatterv};

/// As one rank of a real job, with three tasks in flight.
void take_part(const Setup& setup, const std::vector<Shape>& shapes) {
  static standfast::Job job = init().value();
  const Group& world = job.world();
  const Rank rank{world.rank()};
  ASSERT_EQ(world.size(), setup.ranks);
  std::mt19937_64 random(setup.seed);
  std::list<Task> tasks;
  std::list<Buffers> buffers;
  std::list<Work> works;
  for (auto shape = shapes.begin(); shape != shapes.end() || !works.empty(); works.pop_front()) {
    while (shape != shapes.end() && works.size() < 3) {
      const Task& task = tasks.emplace_back(*shape++, setup.ranks, random, rank);
      works.push_back(world.start(buffers.emplace_back(task, rank).call()));
    }
    const Status status = works.front().wait();
    ASSERT_TRUE(status.ok()) << status.error().message();
    buffers.front().check(status);
    buffers.pop_front();
    tasks.pop_front();
  }
}

/// Runs the shapes with three in flight.
void expect_all_right(
    Setup setup, const std::vector<Shape>& shapes,
    std::span<const kernels::Target* const> targets = kernels::supported_targets().first(1)) {
  if (os::variable(rank::env::kAgent)) {
    take_part(setup, shapes);
    return;
  }
  setup.burst = 16;
  std::mt19937_64 random(setup.seed);
  std::vector<Task> tasks;
  tasks.reserve(shapes.size());
  for (const Shape& shape : shapes) tasks.emplace_back(shape, setup.ranks, random);

  std::size_t finished = 0;
  const Program program = [&](Process& process) {
    std::list<Attempt> attempts;
    for (auto task = tasks.begin(); task != tasks.end() || !attempts.empty();
         attempts.pop_front()) {
      while (task != tasks.end() && attempts.size() < 3)
        attempts.emplace_back(process, process.world(), *task++);
      const Status status = attempts.front().finish();
      EXPECT_TRUE(status.ok()) << status.error().message();
      ++finished;
    }
  };
  for (const kernels::Target* target : targets) {
    SCOPED_TRACE(target->name);
    const kernels::ScopedTarget chosen(*target);
    Job job(setup, program);
    job.settle();
    EXPECT_EQ(job.elapsed(), Duration::zero()) << "nothing should have waited for a deadline";
  }
  EXPECT_EQ(finished, targets.size() * tasks.size() * setup.ranks);
}

class Conformance : public ::testing::TestWithParam<std::size_t> {
 protected:
  std::size_t ranks = GetParam();
  std::vector<Shape> shapes;
};

TEST_P(Conformance, AroundEveryThreshold) {
  // In elements of 4 bytes: nothing, the notice's first line, a chunk, a full ring, and the notice.
  // An allreduce fills a chunk or the ring on every rank at as many times that.
  for (const std::size_t edge : {1, 8, 128, 512, 1024}) {
    for (const std::size_t count : {edge - 1, edge, edge + 1}) {
      for (const Collective kind : every_collective()) shapes.push_back({kind, count});
      for (const Collective kind : {allreduce, reduce})
        shapes.push_back({kind, (edge * ranks) + count - edge});
    }
  }
  expect_all_right({.seed = ranks, .ranks = ranks, .chunk_bytes = 512}, shapes);
}

TEST_P(Conformance, EveryTypeInEveryCollective) {
  for (const Collective kind : every_collective()) {
    if (std::ranges::count(kReducing, kind) > 0) continue;
    for (auto type = DataType::byte; is_known(type); type = successor(type))
      shapes.push_back({kind, 5, type});
    for (const std::size_t width : {3, 100, 5000})
      shapes.push_back({kind, 2, DataType::byte, Op::sum, width});
  }
  expect_all_right({.seed = ranks, .ranks = ranks, .chunk_bytes = 2048}, shapes);
}

TEST_P(Conformance, EveryTypeAndOperatorOnEveryTarget) {
  std::size_t turn = ranks;
  for (auto type = DataType::boolean; is_known(type); type = successor(type)) {
    for (auto op = Op::sum; is_known(op); op = successor(op)) {
      if (!kernels::can_reduce(type, op)) continue;
      // Just under, at and over a vector of each width and four of the widest, and over a chunk.
      // The allreduce has them all, and the others take turns.
      for (const std::size_t bytes : {16, 32, 64, 256, 512}) {
        const std::size_t lanes = bytes / size_of(type);
        for (const std::size_t count : {lanes - 1, lanes, lanes + 1})
          shapes.push_back({allreduce, count, type, op});
        shapes.push_back({kReducing[1 + (turn % 3)], lanes - 1 + (turn / 3 % 3), type, op});
        ++turn;
      }
      shapes.push_back({allreduce, (4096 / size_of(type)) + 3, type, op});
    }
  }
  expect_all_right({.seed = ranks, .ranks = ranks, .chunk_bytes = 512}, shapes,
                   kernels::supported_targets());
}

TEST_P(Conformance, AUsersFunctionFollowsTheTree) {
  for (const Collective kind : kReducing) {
    for (const std::size_t width : {1, 3, 256}) {
      for (const std::size_t bytes : {0, 256, 3000})
        shapes.push_back({kind, bytes / width, DataType::byte, Op::custom, width});
    }
  }
  expect_all_right({.seed = ranks, .ranks = ranks, .chunk_bytes = 512}, shapes);
}

TEST_P(Conformance, WithTheChunksThatRealJobsUse) {
  for (const std::size_t count : {2049, 8192, 33'001}) {
    for (const Collective kind : every_collective())
      shapes.push_back({kind, count, DataType::int32, Op::average});
  }
  shapes.push_back({allreduce, (33'000 * ranks) + 1});
  expect_all_right({.seed = ranks, .ranks = ranks, .chunk_bytes = 0}, shapes);
}

INSTANTIATE_TEST_SUITE_P(Ranks, Conformance, ::testing::Range<std::size_t>(1, 9));

TEST(ManyRanks, SmallDataTakesTheRingsOnceItsSumIsLarge) {
  std::vector<Shape> shapes;
  for (const std::size_t count : {862, 863}) {  // 64 KiB over 19 ranks lies between them.
    for (const Collective kind : {allreduce, broadcast, allgather}) shapes.push_back({kind, count});
  }
  expect_all_right({.ranks = 19, .chunk_bytes = 0}, shapes);
}

TEST(ManyRanks, ARelayGivesTheBitsOfTheOneTree) {
  for (const auto& [ranks, radix] : std::array<std::pair<std::size_t, std::size_t>, 6>{
           {{3, 2}, {7, 2}, {9, 2}, {21, 4}, {9, 8}, {19, 8}}}) {
    std::vector<Shape> shapes;
    for (const std::size_t count : {0, 3, 1025}) {
      for (const Collective kind : every_collective()) shapes.push_back({kind, count});
    }
    const std::size_t most =
        std::min(128 * limits::kKiB / radix, limits::kMiB / ranks) / sizeof(float);
    for (const std::size_t over : {0, 1}) {
      for (const Collective kind : {allreduce, reduce, broadcast})
        shapes.push_back({kind, most + over});
      for (const Collective kind : {allgather, gather})
        shapes.push_back({kind, (most / ranks) + over});
    }
    shapes.push_back({broadcast, (limits::kMiB / sizeof(float) / ranks) + 1});  // In blocks.
    for (auto type = DataType::boolean; is_known(type); type = successor(type)) {
      for (auto op = Op::sum; is_known(op); op = successor(op)) {
        if (kernels::can_reduce(type, op)) shapes.push_back({allreduce, 9, type, op});
      }
    }
    expect_all_right({.seed = ranks, .ranks = ranks, .chunk_bytes = 0, .radix = radix}, shapes);
  }
}

TEST(Reproducible, OneElementHasTheSameBitsAnywhereInAnyMessage) {
  constexpr std::size_t kRanks = 7;
  constexpr std::array<float, kRanks> kValues{1, 1e8F, -1e8F, 1, 3, -1, 1};
  const float tree = ((kValues[0] + kValues[1]) + (kValues[2] + kValues[3])) +
                     ((kValues[4] + kValues[5]) + kValues[6]);
  std::set<float> sums;
  Job job({.ranks = kRanks}, [&](Process& process) {
    for (const std::size_t count : {1, 7, 9, 33, 1024, 1025, 4099}) {
      const std::vector<float> input(count * kRanks, kValues[index_of(process.place().rank)]);
      for (const Collective kind : {allreduce, reduce, reduce_scatter}) {
        std::vector<float> output(count, kind == reduce && process.rank() != 0 ? tree : -1);
        process
            .run({kind, std::span(input).first(kind == reduce_scatter ? input.size() : count),
                  output})
            .value();
        sums.insert(output.begin(), output.end());
      }
    }
  });
  job.settle();
  EXPECT_EQ(sums, std::set{tree});
  EXPECT_NE(tree, std::accumulate(kValues.begin(), kValues.end(), 0.0F)) << "the order must show";
}

}  // namespace
}  // namespace standfast::sim
