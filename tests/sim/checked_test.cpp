// Ranks that disagree, or that cannot set a call up, all get one error, and go on.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <limits>

#include "sim/job.hpp"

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
