// Ranks that disagree, or that cannot set a call up, all get one error, and go on.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <limits>

#include "sim/job.hpp"
#include "sim/workload.hpp"

namespace standfast::sim {
namespace {

using ::testing::ElementsAre;
using ::testing::EndsWith;

/// Rank 3 of four passes what `spoil` makes of the call. Returns the error, which all must have.
Error error_when(Collective kind, std::size_t count, const std::function<void(Call&)>& spoil) {
  std::vector<Error> errors;
  Job job({.seed = count}, [&](Process& process) {
    std::vector<float> input(2 * count + 8, 1);
    std::vector<float> output(8 * count + 8);
    const std::size_t parts = kind == Collective::allgather ? 4 : 1;
    Call call{kind, std::span(input).first(count), std::span(output).first(parts * count)};
    if (process.rank() == 3) spoil(call);
    const Status spoilt = process.run(call);
    if (!spoilt.ok()) errors.push_back(spoilt.error());

    std::vector<int> after(3000, process.rank());
    EXPECT_TRUE(process.run({Collective::allreduce, after, after}).ok());
    EXPECT_EQ(after, std::vector<int>(3000, 6));
  });
  job.settle();
  EXPECT_EQ(errors, std::vector(4, errors.at(0)));
  return errors.at(0);
}

TEST(Checked, CountsOnBothSidesOfTheThreshold) {
  for (const std::size_t count : {2, 1024, 1025, 5000}) {
    for (const std::size_t other : {count - 1, count + 1, count / 2, std::size_t{0}}) {
      const Error error = error_when(Collective::allreduce, count, [&](Call& call) {
        call.input.count = call.output.count = other;
      });
      EXPECT_EQ(error,
                Error(ErrorKind::mismatch,
                      "allreduce #1 on group \"world\": ranks disagree on count: rank 3 passed " +
                          std::to_string(other) + ", ranks 0-2 passed " + std::to_string(count),
                      {3}));
    }
  }
}

struct Case {
  Collective kind;
  void (*spoil)(Call&);
  const char* ending;
};

void expect_errors(ErrorKind kind, std::initializer_list<Case> cases) {
  for (const Case& each : cases) {
    for (const std::size_t count : {4, 5000}) {
      const Error error = error_when(each.kind, count, each.spoil);
      EXPECT_EQ(error.kind(), kind) << error.message();
      EXPECT_THAT(error.message(), EndsWith(each.ending));
      EXPECT_THAT(error.ranks(), ElementsAre(3));
    }
  }
}

TEST(Checked, EveryOtherArgument) {
  using enum Collective;
  expect_errors(
      ErrorKind::mismatch,
      {{allreduce, [](Call& c) { c.input.type = c.output.type = DataType::int32; },
        "type: rank 3 passed int32, ranks 0-2 passed float32"},
       {allreduce, [](Call& c) { c.op = Op::max; },
        "operator: rank 3 passed max, ranks 0-2 passed sum"},
       {broadcast, [](Call& c) { c.root = 3; }, "root: rank 3 passed 3, ranks 0-2 passed 0"},
       {barrier, [](Call& c) { c.options.label = "b"; },
        "label: rank 3 passed \"b\", ranks 0-2 passed none"},
       {allreduce, [](Call& c) { c.kind = broadcast; },
        "the operation: rank 3 reached broadcast, ranks 0-2 reached allreduce"}});
}

TEST(Checked, ARankWhoseSetUpFailsStillTakesPart) {
  using enum Collective;
  static const std::string long_label(129, 'x');
  expect_errors(
      ErrorKind::invalid_argument,
      {{allgather, [](Call& c) { c.output.data = nullptr; },
        "rank 3 could not set it up: the output is null"},
       {allgather, [](Call& c) { c.input.count = 2, c.output.count = 7; },
        "has 7 elements and needs 4 x 2"},
       {allreduce, [](Call& c) { c.output.type = DataType::int32; },
        "the input is float32 and the output is int32"},
       {allreduce, [](Call& c) { c.op = Op::bit_or; }, "bit_or is not defined on float32"},
       {allreduce, [](Call& c) { c.input.data = static_cast<float*>(c.output.data) + 1; },
        "is not exactly in place"},
       {allreduce, [](Call& c) { c.output.count = SIZE_MAX; }, "more than any memory holds"},
       {broadcast, [](Call& c) { c.root = 4; }, "root 4 is not one of the 4 ranks"},
       {broadcast, [](Call& c) { c.root = -1; }, "root -1 is not one of the 4 ranks"},
       {barrier, [](Call& c) { c.options.label = long_label; },
        "has 129 bytes, and the limit is 128"},
       {barrier, [](Call& c) { c.options.timeout = Seconds(-1); }, "the timeout is -1 s"},
       {barrier, [](Call& c) { c.refusal = "out of memory"; },
        "could not set it up: out of memory"}});
}

/// Every rank's parts have 2 elements, until `spoil` has had rank 3's call and its tables.
Error error_in(Collective kind,
               const std::function<void(Call&, std::vector<std::uint64_t>&)>& spoil) {
  std::vector<Error> errors;
  Job job({}, [&](Process& process) {
    std::vector<float> input(16);
    std::vector<float> output(16);
    std::vector<std::uint64_t> counts(4, 2);
    const wire::Pattern pattern = wire::traits_of(wire::kind_of(kind)).pattern;
    const bool splits = pattern == wire::Pattern::scatter || pattern == wire::Pattern::alltoall ||
                        pattern == wire::Pattern::reduce_scatter;
    const bool joins = pattern == wire::Pattern::gather || pattern == wire::Pattern::alltoall;
    Call call{kind,
              std::span(input).first(splits ? 8 : 2),
              std::span(output).first(joins ? 8 : 2),
              Op::sum,
              3,
              {},
              {},
              {counts},
              {counts}};
    const Call whole = call;
    if (process.rank() == 3) spoil(call, counts);
    errors.push_back(process.run(call).error());
    std::ranges::fill(counts, 2);
    EXPECT_TRUE(process.run(whole).ok());
  });
  job.settle();
  EXPECT_EQ(errors, std::vector(4, errors.at(0)));
  return errors.at(0);
}

TEST(Checked, NoCollectiveIsAnException) {
  for (const Collective kind : every_collective()) {
    const wire::Traits& traits = wire::traits_of(wire::kind_of(kind));
    const auto expect = [&](bool applies, const char* text, void (*spoil)(Call&)) {
      if (!applies) return;
      const Error error = error_in(kind, [&](Call& call, auto&) { spoil(call); });
      EXPECT_THAT(error.message(), ::testing::HasSubstr(text)) << traits.name;
      EXPECT_THAT(error.ranks(), ElementsAre(3)) << error.message();
    };
    const bool data = traits.pattern != wire::Pattern::none;
    expect(true, "on label", [](Call& c) { c.options.label = "x"; });
    expect(true, "on the operation", [](Call& c) {
      c.kind = c.kind == Collective::barrier ? Collective::fan_in : Collective::barrier;
    });
    expect(traits.rooted, "on root", [](Call& c) { c.root = 0; });
    expect(traits.rooted, "root 9 is not", [](Call& c) { c.root = 9; });
    expect(data, "on type", [](Call& c) { c.input.type = c.output.type = DataType::int32; });
    expect(data, "is null", [](Call& c) { c.input.data = c.output.data = nullptr; });
    expect(data && !traits.varied, "on count",
           [](Call& c) { c.input.count *= 2, c.output.count *= 2; });
    expect(wire::reduces(wire::kind_of(kind)), "on operator", [](Call& c) { c.op = Op::min; });
    expect(traits.varied, "has 0 counts for 4 ranks",
           [](Call& c) { c.input_parts = c.output_parts = {}; });
  }
}

TEST(Checked, CountTables) {
  using enum Collective;
  const auto shorten = [](Call&, std::vector<std::uint64_t>& counts) { counts[1] = 1; };
  for (const Collective kind : {allgatherv, gatherv}) {
    EXPECT_THAT(error_in(kind, shorten).message(),
                EndsWith("ranks disagree on counts: rank 1 sends 2 to rank 3, which expects 1"));
  }
  for (const Collective kind : {scatterv, reduce_scatterv, alltoallv}) {
    const Error error = error_in(kind, shorten);
    EXPECT_THAT(error.message(), EndsWith("rank 3 sends 1 to rank 1, which expects 2"));
    EXPECT_THAT(error.ranks(), ElementsAre(1, 3)) << "either may be the one that is wrong";
  }
  const Error error = error_in(allgatherv, [](Call& call, auto&) { call.input.count = 3; });
  EXPECT_EQ(error.kind(), ErrorKind::mismatch);
  EXPECT_THAT(error.ranks(), ElementsAre(3)) << "it alone contradicts everyone";
}

TEST(Checked, PartsMustFitTheirBuffer) {
  static constexpr std::array<std::uint64_t, 4> kOverlapping{0, 2, 3, 6};
  static constexpr std::array<std::uint64_t, 4> kWrapping{0, 2, 4, UINT64_MAX};
  const auto ending = [](const auto& spoil) {
    return error_in(Collective::gatherv, spoil).message();
  };
  EXPECT_THAT(ending([](Call&, auto& counts) { counts[3] = 3; }),
              EndsWith("has 8 elements, and part 3 is 3 of them from offset 6"));
  EXPECT_THAT(ending([](Call& call, auto&) { call.output_parts.offsets = kOverlapping; }),
              EndsWith("parts of the output overlap"));
  EXPECT_THAT(ending([](Call& call, auto&) { call.output_parts.offsets = kWrapping; }),
              EndsWith("from offset 18446744073709551615"));
}

TEST(Checked, InputPartsMayNotOverlapInPlace) {
  static constexpr std::array<std::uint64_t, 4> kOverlapping{1, 4, 6, 0};
  const Error error = error_in(Collective::reduce_scatterv, [](Call& call, auto&) {
    call.input_parts.offsets = kOverlapping;
    call.input.data = call.output.data;
  });
  EXPECT_THAT(error.message(), EndsWith("parts of the input overlap"));
}

TEST(Checked, RawElementsMustHaveOneSize) {
  std::vector<Error> errors;
  Job job({.ranks = 3}, [&](Process& process) {
    Bytes data(12);
    errors.push_back(
        process
            .run({.kind = Collective::broadcast,
                  .output = {data.data(), 2, DataType::byte, process.rank() == 1 ? 6U : 3U}})
            .error());
  });
  job.settle();
  EXPECT_THAT(errors.at(2).message(), EndsWith("rank 1 passed byte in elements of 6 bytes, ranks "
                                               "0, 2 passed byte in elements of 3 bytes"));
}

TEST(Checked, ASubgroupsErrorNamesWorldRanks) {
  std::vector<Error> errors;
  Job job({}, [&](Process& process) {
    if (process.rank() == 0) return;
    End& group = process.attach(1, {Rank{3}, Rank{2}, Rank{1}});
    errors.push_back(process.run(group, {.refusal = process.rank() == 3 ? "no" : ""}).error());
  });
  job.settle();
  EXPECT_EQ(
      errors,
      std::vector(
          3, Error(ErrorKind::invalid_argument,
                   "barrier #1 on group \"ranks 3, 2, 1\": rank 3 could not set it up: no", {3})));
}

TEST(Checked, AnEvenSplitBlamesEveryone) {
  std::vector<Error> errors;
  Job job({}, [&](Process& process) {
    errors.push_back(process.run({.options = {process.rank() % 2 == 0 ? "a" : "b"}}).error());
  });
  job.settle();
  EXPECT_EQ(errors, std::vector(4, Error(ErrorKind::mismatch,
                                         "barrier #1 on group \"world\": ranks disagree on label: "
                                         "ranks 0, 2 passed \"a\", ranks 1, 3 passed \"b\"",
                                         {0, 1, 2, 3})));
}

}  // namespace
}  // namespace standfast::sim
