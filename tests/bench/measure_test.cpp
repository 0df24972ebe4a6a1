// The benchmark's loop, against a library that is right and against ones that are not.

#include "cli/bench/measure.hpp"

#include <gtest/gtest.h>

#include <cstring>
#include <functional>
#include <utility>

#include "cli/bench/workload.hpp"

namespace standfast::cli::bench {
namespace {

constexpr std::size_t kCount = 20'000;  // Large enough that a batch is one call.

/// A world of one. `reduce` runs the measured calls, which are the only ones on floats.
class Alone final : public Communicator {
 public:
  using Reduce = std::function<Status(std::span<const float>, std::span<float>)>;
  explicit Alone(Reduce reduce) : reduce_(std::move(reduce)) {}

  [[nodiscard]] std::string name() const override { return "alone"; }
  [[nodiscard]] int rank() const override { return 0; }
  [[nodiscard]] int size() const override { return 1; }
  Status run(const Call& call) override {
    if (call.output.type != DataType::float32) return others(call);
    return reduce_({static_cast<const float*>(call.input.data), call.input.count},
                   {static_cast<float*>(call.output.data), call.output.count});
  }

  std::function<Status(const Call&)> others = [](const Call&) { return Status(); };

 private:
  Reduce reduce_;
};

Status copy(std::span<const float> input, std::span<float> output) {
  std::memcpy(output.data(), input.data(), input.size_bytes());
  return {};
}

Result<Measurement> run(Alone& world, std::size_t count, const Repeats& repeats = {{2}, {3}}) {
  const Case what{.size = count * sizeof(float)};
  Bytes inputs(Workload::room_for(what.size));
  Bytes outputs(inputs.size());
  Workload workload(what, 0, 1, inputs, outputs);
  return measure(world, workload, repeats);
}

std::int64_t wrong_with(Alone::Reduce reduce, std::size_t count = kCount) {
  Alone world(std::move(reduce));
  return run(world, count).value().wrong;
}

TEST(BenchLoop, FindsNothingWrongWithARightLibrary) {
  for (const std::size_t count : {0, 1, 2, 255, 1021, 4097, 20'000}) {
    EXPECT_EQ(wrong_with(copy, count), 0) << count;
  }
}

TEST(BenchLoop, FindsOneWrongElementInAnyCall) {
  // Five batches, of one call and of 64.
  for (const auto& [count, calls] : {std::pair(kCount, 5), std::pair(std::size_t{2}, 5 * 64)}) {
    for (int faulty = 0; faulty < calls; ++faulty) {
      int call = 0;
      const auto reduce = [&](auto input, auto output) {
        Status status = copy(input, output);
        if (call++ == faulty) (faulty % 2 == 0 ? output.back() : output.front()) = -1;
        return status;
      };
      ASSERT_EQ(wrong_with(reduce, count), 1) << "call " << faulty << " of " << calls;
    }
  }
}

TEST(BenchLoop, FindsOutputThatWasNeverWritten) {
  EXPECT_EQ(wrong_with([](auto, auto) { return Status(); }), 5 * kCount);
}

TEST(BenchLoop, FindsTheResultOfAnEarlierCall) {
  bool first = true;
  const auto only_once = [&](auto input, auto output) {
    return std::exchange(first, false) ? copy(input, output) : Status();
  };
  EXPECT_EQ(wrong_with(only_once), 4 * kCount);
}

TEST(BenchLoop, FindsChunksInEachOthersPlace) {
  constexpr std::size_t kChunk = 2048;
  const auto swapping = [](auto input, auto output) {
    Status status = copy(input, output);
    std::ranges::swap_ranges(output.first(kChunk), output.subspan(kChunk, kChunk));
    return status;
  };
  EXPECT_EQ(wrong_with(swapping), 5 * 2 * kChunk);
}

TEST(BenchLoop, ReportsTheMedianOfTheSlowestRanksTimes) {
  Alone world(copy);
  world.others = [](const Call& call) {
    if (call.output.type == DataType::float64 && call.op == Op::max) {
      const std::vector<double> slower_rank{9000, 1000, 2000};
      EXPECT_EQ(call.output.count, slower_rank.size());
      std::copy_n(slower_rank.begin(), 3, static_cast<double*>(call.output.data));
    }
    return Status();
  };
  EXPECT_EQ(run(world, kCount).value().time, Seconds(2000));
}

TEST(BenchLoop, RunsOnlyTheFewestBatchesOnceItsPatienceIsSpent) {
  Alone world(copy);
  EXPECT_EQ(run(world, kCount, {{}, {50, Seconds(0)}}).value().batches, Batches::kFewest);
  EXPECT_EQ(run(world, kCount, {{}, {50}}).value().batches, 50);
}

TEST(BenchLoop, PassesOnTheLibrarysError) {
  const Error error(ErrorKind::peer_failed, "rank 1 died");
  Alone world([&](auto, auto) { return Status(error); });
  EXPECT_EQ(run(world, kCount).error(), error);
}

TEST(BenchPattern, StaysExactInSmallTypesWithAnyNumberOfRanks) {
  std::mt19937 random;
  for (const std::uint32_t ranks : {1, 2, 5, 127, 128, 512}) {
    std::vector<std::uint32_t> values(ranks);
    const auto sum = [&] { return std::reduce(values.begin(), values.end()); };
    for (int element = 0; element < 100; ++element) {
      const std::uint32_t total = draw_element(Op::sum, 127, values, random);
      ASSERT_EQ(total, sum());
      ASSERT_LE(total, 127);
      const std::uint32_t average = draw_element(Op::average, 127, values, random);
      ASSERT_EQ(average * ranks, sum());
      ASSERT_LE(draw_element(Op::product, 127, values, random), 127);
    }
  }
}

}  // namespace
}  // namespace standfast::cli::bench
