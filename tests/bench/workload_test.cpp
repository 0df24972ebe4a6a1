// Each collective's workload on three ranks, against collectives done by hand.

#include "cli/bench/workload.hpp"

#include <gtest/gtest.h>

#include <deque>
#include <set>
#include <string>

namespace standfast::cli::bench {
namespace {

constexpr int kRanks = 3;
constexpr int kRoot = 1;

using Values = std::vector<std::int32_t>;
using Calls = std::array<Call, kRanks>;

Values input_of(const Call& call) {
  const Input input = call.kind == Collective::broadcast ? Input(call.output) : call.input;
  const auto* first = static_cast<const std::int32_t*>(input.data);
  return {first, first + input.count};
}

Values part_of(const Values& all, const Parts& parts, int rank) {
  const auto count = [&](int i) {
    return parts.counts.empty() ? all.size() / kRanks : parts.counts[i];
  };
  auto first = all.begin();
  for (int i = 0; i < rank; ++i) first += count(i);
  return {first, first + count(rank)};
}

/// What a collective owes `rank`. It goes by the name, so as not to trust the table under test.
Values result_of(std::string_view name, const Calls& calls, int rank) {
  if ((name == "reduce" || name.starts_with("gather")) && rank != kRoot) return {};
  const bool from_root = name == "broadcast" || name.starts_with("scatter");
  const bool cut = name.find("scatter") != std::string_view::npos || name.starts_with("alltoall");
  const bool adds = name.find("reduce") != std::string_view::npos;
  Values result;
  for (int source = 0; source < kRanks; ++source) {
    if (from_root && source != kRoot) continue;
    Values sent = input_of(calls[source]);
    if (cut) sent = part_of(sent, calls[source].input_parts, rank);
    if (adds && source > 0) {
      std::ranges::transform(result, sent, result.begin(), std::plus());
    } else {
      result.insert(result.end(), sent.begin(), sent.end());
    }
  }
  return result;
}

/// The workloads of all ranks, after one right batch.
class World {
 public:
  World(const Shape& shape, bool in_place) {
    const Case what{shape, 100, DataType::int32, Op::sum, kRoot};
    for (int rank = 0; rank < kRanks; ++rank) {
      Bytes& inputs = memory_.emplace_back(Workload::room_for(what.size));
      Bytes& outputs = in_place ? inputs : memory_.emplace_back(inputs.size());
      ranks.emplace_back(what, rank, kRanks, inputs, outputs).rewrite();
    }
    for (std::size_t i = 0; i < ranks[0].calls().size(); ++i) {
      run(shape.name, {ranks[0].calls()[i], ranks[1].calls()[i], ranks[2].calls()[i]});
    }
  }

  [[nodiscard]] std::size_t count_wrong() const {
    return ranks[0].count_wrong() + ranks[1].count_wrong() + ranks[2].count_wrong();
  }

  std::deque<Workload> ranks;
  std::vector<std::int32_t*> written;  ///< Every element of every result.

 private:
  void run(std::string_view name, const Calls& calls) {
    std::array<Values, kRanks> results;
    for (int rank = 0; rank < kRanks; ++rank) results[rank] = result_of(name, calls, rank);
    for (int rank = 0; rank < kRanks; ++rank) {
      auto* output = static_cast<std::int32_t*>(calls[rank].output.data);
      for (const std::int32_t value : results[rank]) *written.emplace_back(output++) = value;
    }
  }

  std::deque<Bytes> memory_;
};

std::vector<Shape> shapes_with_data() {
  std::vector<Shape> shapes;
  std::ranges::copy_if(kShapes, std::back_inserter(shapes), &Shape::has_data);
  return shapes;
}

class BenchWorkload : public ::testing::TestWithParam<Shape> {};

TEST_P(BenchWorkload, FindsAnyOneWrongElementAndNoOther) {
  for (const bool in_place : {false, true}) {
    const World world(GetParam(), in_place);
    ASSERT_EQ(world.count_wrong(), 0);
    ASSERT_FALSE(world.written.empty());
    for (std::int32_t* element : world.written) {
      ++*element;
      ASSERT_EQ(world.count_wrong(), 1);
      --*element;
    }
  }
}

TEST_P(BenchWorkload, FindsTheResultsOfTheBatchBefore) {
  World world(GetParam(), false);
  for (Workload& rank : world.ranks) rank.rewrite();
  // Only a broadcast's root is right without a call.
  const std::size_t right = GetParam().name == "broadcast" ? world.written.size() / kRanks : 0;
  EXPECT_EQ(world.count_wrong(), world.written.size() - right);
}

INSTANTIATE_TEST_SUITE_P(Bench, BenchWorkload, ::testing::ValuesIn(shapes_with_data()),
                         [](const auto& each) { return std::string(each.param.name); });

TEST(BenchInputs, DifferBetweenRanksThatOnlyMoveThem) {
  const World world(*std::ranges::find(kShapes, "allgather", &Shape::name), false);
  std::set<Values> inputs;
  for (const Workload& rank : world.ranks) inputs.insert(input_of(rank.calls()[0]));
  EXPECT_EQ(inputs.size(), kRanks);
}

TEST(BenchCounts, AreUnevenInTheVFormsAlone) {
  const std::vector<std::uint64_t> even{8, 8, 8};
  const std::vector<std::uint64_t> uneven{12, 4, 8};
  for (const Shape& shape : kShapes) {
    if (!shape.has_parts()) continue;
    EXPECT_EQ(counts_of({shape, 100}, 0, kRanks), shape.name.ends_with('v') ? uneven : even);
  }
}

}  // namespace
}  // namespace standfast::cli::bench
