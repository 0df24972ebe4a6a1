// Every collective gives the reference's bits, whatever the size, the ranks and the timing.

#include <gtest/gtest.h>

#include <list>

#include "kernels/reduce.hpp"
#include "sim/job.hpp"
#include "sim/workload.hpp"

namespace standfast::sim {
namespace {

/// Runs the tasks with three in flight.
void expect_all_right(const Setup& setup, const std::vector<Task>& tasks) {
  std::size_t succeeded = 0;
  Job job(setup, [&](Process& process) {
    std::list<Attempt> attempts;
    for (auto task = tasks.begin(); task != tasks.end() || !attempts.empty();
         attempts.pop_front()) {
      while (task != tasks.end() && attempts.size() < 3) attempts.emplace_back(process, *task++);
      succeeded += attempts.front().finish().ok() ? 1 : 0;
    }
  });
  job.settle();
  EXPECT_EQ(succeeded, tasks.size() * setup.ranks);
  EXPECT_EQ(job.elapsed(), Duration::zero()) << "nothing should have waited for a deadline";
}

class Conformance : public ::testing::TestWithParam<std::size_t> {
 protected:
  std::size_t ranks = GetParam();
  std::mt19937_64 random{ranks};
  std::vector<Task> tasks;
};

TEST_P(Conformance, AroundEveryThreshold) {
  // In elements of 4 bytes: the notice's first line, all of it, a chunk for each rank, a full ring.
  for (const std::size_t edge :
       {std::size_t{1}, std::size_t{8}, std::size_t{1024}, 1024 + (64 * ranks), 1280 * ranks}) {
    for (const std::size_t count : {edge - 1, edge, edge + 1}) {
      for (const auto kind : {Collective::allreduce, Collective::broadcast, Collective::allgather,
                              Collective::barrier}) {
        tasks.emplace_back(kind, DataType::float32, Op::sum, count, ranks, random);
      }
    }
  }
  expect_all_right({.seed = ranks, .ranks = ranks}, tasks);
}

TEST_P(Conformance, EveryTypeAndOperator) {
  for (auto type = DataType::boolean; is_known(type); type = successor(type)) {
    for (auto op = Op::sum; is_known(op); op = successor(op)) {
      if (!kernels::can_reduce(type, op)) continue;
      for (const std::size_t count : {std::size_t{5}, (4096 / size_of(type)) + 3}) {
        tasks.emplace_back(Collective::allreduce, type, op, count, ranks, random);
      }
    }
  }
  expect_all_right({.seed = ranks, .ranks = ranks, .chunk_bytes = 1024}, tasks);
}

TEST_P(Conformance, WithTheChunksThatRealJobsUse) {
  for (const std::size_t count : {4097, 16384, 150'001}) {
    for (const auto kind : {Collective::allreduce, Collective::broadcast, Collective::allgather}) {
      tasks.emplace_back(kind, DataType::float32, Op::average, count, ranks, random);
    }
  }
  expect_all_right({.seed = ranks, .ranks = ranks, .chunk_bytes = 0}, tasks);
}

INSTANTIATE_TEST_SUITE_P(Ranks, Conformance, ::testing::Values(1, 2, 3, 4, 5, 8));

TEST(ManyRanks, SmallDataTakesTheRingsOnceItsSumIsLarge) {
  constexpr std::size_t kRanks = 19;
  std::mt19937_64 random(1);
  std::vector<Task> tasks;
  for (const std::size_t count : {862, 863}) {  // 64 KiB over 19 ranks lies between them.
    for (const auto kind : {Collective::allreduce, Collective::broadcast, Collective::allgather}) {
      tasks.emplace_back(kind, DataType::float32, Op::sum, count, kRanks, random);
    }
  }
  expect_all_right({.ranks = kRanks, .chunk_bytes = 0}, tasks);
}

}  // namespace
}  // namespace standfast::sim
