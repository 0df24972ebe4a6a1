#include "state/transfer.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <deque>

#include "sim/job.hpp"
#include "state/noise.hpp"

namespace standfast::state {
namespace {

using limits::kKiB;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::vector<Rank> ranks(std::initializer_list<int> numbers) {
  std::vector<Rank> all;
  for (const int number : numbers) all.push_back(Rank{number});
  return all;
}

/// One set. Shard k's arrays are k bytes longer than `sizes`.
struct Kind {
  recovery::Shards shards;
  std::vector<std::size_t> sizes;
};

/// A rank's arrays, which start as zeros unless it is `good`.
struct Holder {
  Holder(const std::vector<Kind>& kinds, Rank self, std::vector<Rank> members, bool good)
      : team{self, index_of(members.back()) + 1, std::move(members)} {
    for (const Kind& kind : kinds) {
      const Replicas set{"s" + std::to_string(team.sets.size())};
      team.names.push_back(set.name);
      team.sets.push_back(kind.shards);
      memory.declare(set);
      const std::size_t shard = recovery::shard_of(kind.shards, self);
      for (const std::size_t size : kind.sizes) {
        right.push_back(noise(size + shard, (right.size() * 8) + shard));
        memory.replicated(arrays.emplace_back(good ? right.back() : Bytes(size + shard)), {}, set);
      }
    }
  }

  Team team;
  std::deque<Bytes> right;
  std::deque<Bytes> arrays;
  Memory memory;
};

/// Counts what a process moves, and may damage it.
class Tap final : public Context {
 public:
  explicit Tap(sim::Process& process) : process_(process) {}

  Status run(engine::Operation& operation) override {
    Status status = process_.run(operation);
    ++collectives;
    if (!reached || operation.signature.type != DataType::byte) return status;
    for (const auto& part : operation.input_parts) sent += part.size();
    for (const auto& part : operation.output_parts) {
      received += part.size();
      if (part.size() > 0 && std::exchange(damage, false))
        operation.output[part.end - 1] ^= std::byte{1};
    }
    return status;
  }
  wire::Harm reach(wire::Point point, Step step) override {
    reached = point == wire::Point::repair && step == Step{7};
    return {};
  }

  void flush() override {}
  bool broken() override { return process_.broken(); }
  void tell_controller(const wire::FromRank& message) override {
    process_.tell_controller(message);
  }
  Status alert_controller(const wire::FromRank& message) override {
    return process_.alert_controller(message);
  }
  bool asked_to_hold() override { return false; }
  Result<Order> await_order() override { return process_.await_order(); }
  Status end_setup() override { return {}; }
  std::future<Status> in_background(std::function<Status()> work) override {
    return process_.in_background(std::move(work));
  }
  void warn(std::string_view text) override { process_.warn(text); }

  bool damage = false;
  bool reached = false;
  std::size_t collectives = 0;
  std::size_t sent = 0;  ///< Of arrays, after the place for faults.
  std::size_t received = 0;

 private:
  sim::Process& process_;
};

struct Outcome {
  std::vector<std::string> errors;  ///< By member, like the others.
  std::vector<std::size_t> sent;
  std::vector<std::size_t> received;
  std::vector<bool> right;
  std::size_t collectives = 0;
};

using Deed = std::function<Status(Tap&, Holder&)>;

Outcome run(const std::vector<Kind>& kinds, const std::vector<Rank>& members,
            const std::vector<Rank>& good, const Deed& deed) {
  const std::size_t size = members.size();
  Outcome outcome{std::vector<std::string>(size), std::vector<std::size_t>(size),
                  std::vector<std::size_t>(size), std::vector<bool>(size)};
  sim::Job job({.ranks = size, .chunk_bytes = 32 * kKiB, .burst = 8}, [&](sim::Process& process) {
    const std::size_t place = index_of(process.place().rank);
    Holder holder(kinds, members[place], members, std::ranges::count(good, members[place]) > 0);
    Tap tap(process);
    if (const Status done = deed(tap, holder); !done.ok())
      outcome.errors[place] = done.error().message();
    EXPECT_TRUE(tap.reached);
    EXPECT_TRUE(process.run({Collective::barrier}).ok()) << "the ranks are out of step";
    outcome.sent[place] = tap.sent;
    outcome.received[place] = tap.received;
    outcome.right[place] = holder.arrays == holder.right;
    outcome.collectives = tap.collectives;
  });
  job.settle();
  return outcome;
}

Outcome repair(const std::vector<Kind>& kinds, const std::vector<Rank>& sources,
               const std::vector<Rank>& members = all_ranks(4),
               const std::function<void(Tap&, Holder&)>& spoil = {}) {
  return run(kinds, members, sources, [&](Tap& tap, Holder& holder) {
    if (spoil && holder.team.self == members.back()) spoil(tap, holder);
    return transfer(tap, holder.team, sources, Step{7}, holder.memory);
  });
}

const recovery::Shards kAll{all_ranks(4)};
const recovery::Shards kPairs{ranks({0, 2}), ranks({1, 3})};
const recovery::Shards kSingles{ranks({0}), ranks({1}), ranks({2}), ranks({3})};

TEST(Transfer, IsSpreadOverTheSourcesAndReachesOnlyThoseWhoLackIt) {
  const Outcome outcome = repair({{kAll, {5, 4500 * kKiB, 0, 300 * kKiB, 9}}}, ranks({0, 1, 3}));
  EXPECT_THAT(outcome.errors, Each(""));
  EXPECT_THAT(outcome.right, Each(true));
  EXPECT_THAT(outcome.received, ElementsAre(0, 0, (4800 * kKiB) + 14, 0));
  for (const int source : {0, 1, 3})
    EXPECT_NEAR(static_cast<double>(outcome.sent[source]), 1600 * kKiB, 8 * kKiB);
}

TEST(Transfer, KeepsShardsOfDifferentSizesAndEmptySetsApart) {
  const Outcome outcome = repair({{kPairs, {100, 7}}, {kAll, {}}, {kAll, {50}}}, ranks({1, 2}));
  EXPECT_THAT(outcome.errors, Each(""));
  EXPECT_THAT(outcome.right, Each(true));
  EXPECT_THAT(outcome.received, ElementsAre(157, 0, 0, 159));
}

TEST(Transfer, TakesFewCollectivesForThousandsOfSetsAndArrays) {
  std::vector<Kind> kinds(1000, {kAll, {24}});
  kinds.push_back({kAll, std::vector<std::size_t>(3000, 1000)});
  const Outcome outcome = repair(kinds, ranks({1, 2}));
  EXPECT_THAT(outcome.errors, Each(""));
  EXPECT_THAT(outcome.right, Each(true));
  EXPECT_LE(outcome.collectives, 8);
}

TEST(Transfer, LeavesAbsentRanksOut) {
  const Outcome outcome = repair({{kPairs, {9000}}}, ranks({0, 1}), ranks({0, 1, 3}));
  EXPECT_THAT(outcome.right, Each(true));
  EXPECT_THAT(outcome.sent, ElementsAre(0, 9001, 0));
}

TEST(Transfer, MovesNothingIfAllAreGood) {
  EXPECT_EQ(repair({{kAll, {8}}}, all_ranks(4)).collectives, 0);
}

TEST(Transfer, ThatDoesNotFitFailsOnAllNamesTheArrayAndWritesNothing) {
  Bytes extra(4);
  const Outcome outcome = repair(
      {{kAll, {8}}, {kAll, {8}}}, ranks({0, 1, 2}), all_ranks(4),
      [&](Tap& /*tap*/, Holder& holder) { holder.memory.replicated(extra, "bias", {"s1"}); });
  EXPECT_THAT(outcome.errors, Each(HasSubstr(R"(the set "s1": it lacks the array "bias")")));
  EXPECT_THAT(outcome.received, Each(0));
}

TEST(Transfer, WithNoSourceForAShardFailsOnAll) {
  EXPECT_THAT(repair({{kPairs, {8}}}, ranks({0, 2})).errors,
              Each(HasSubstr(R"(nobody has a good copy of its set "s0")")));
}

TEST(Transfer, FindsDamageInPlaceAndInABundle) {
  for (const std::size_t size : {600 * kKiB, kKiB}) {
    const Outcome outcome = repair({{kPairs, {size}}}, ranks({0, 1, 2}), all_ranks(4),
                                   [](Tap& tap, Holder& /*holder*/) { tap.damage = true; });
    EXPECT_THAT(outcome.errors,
                ElementsAre("", "", "", "the state from rank 1 was damaged on its way here"));
  }
}

TEST(Assembly, PutsEveryShardTogetherFromThePortions) {
  const std::vector<Kind> kinds{
      {kAll, {400 * kKiB, 3, 0, 200 * kKiB, 70}}, {kPairs, {9, 8}}, {kSingles, {1100 * kKiB}}};
  const Outcome outcome = run(kinds, all_ranks(4), {}, [&](Tap& tap, Holder& holder) {
    Holder earlier(kinds, holder.team.self, all_ranks(4), true);
    const Portion portion = portion_of(earlier.memory, holder.team, all_ranks(4), {}).value();
    return assemble(tap, holder.team, portion, Step{7}, holder.memory);
  });
  EXPECT_THAT(outcome.errors, Each(""));
  EXPECT_THAT(outcome.right, Each(true));
  EXPECT_EQ(outcome.received[0], (200 * kKiB) + 73 + 8);
}

TEST(Portions, AreEvenAcrossSetsAndLeaveOutWhoKeepsNothing) {
  const std::vector<Kind> kinds{{kAll, {10, 60, 20, 30}}, {kAll, {60}}};
  std::vector<std::size_t> bytes;
  for (const Rank rank : all_ranks(4)) {
    Holder holder(kinds, rank, all_ranks(4), true);
    bytes.push_back(portion_of(holder.memory, holder.team, ranks({0, 1, 3}), {}).value().bytes());
  }
  EXPECT_THAT(bytes, ElementsAre(60, 90, 0, 30));
}

TEST(Portions, RefuseANameThatIsTaken) {
  Holder holder({{kAll, {8}}}, Rank{0}, all_ranks(4), true);
  holder.memory.replicated(holder.right[0], "0", {"s0"});
  EXPECT_EQ(portion_of(holder.memory, holder.team, all_ranks(4), {}).error().message(),
            R"(in the set "s0", two arrays are named "0")");
}

TEST(Portions, NameTheArrayThatDoesNotFit) {
  Holder holder({{kAll, {8, 4}}}, Rank{0}, all_ranks(4), true);
  const std::vector<Label> here = labels_of(holder.memory.lend(0).arrays);
  const auto misfit = [&](const std::vector<Label>& there) {
    return make_room(holder.memory, 0, {}, there, "it").error().message();
  };
  EXPECT_THAT(misfit({here[0], {"1", DataType::int16, {2, 1}, 4}}),
              HasSubstr(R"("1" is int16[2, 1] (4 bytes) there, and byte[4] (4 bytes) here)"));
  EXPECT_THAT(misfit({here[1]}), HasSubstr(R"(it lacks the array "0")"));
  EXPECT_THAT(misfit({here[1], here[0]}), HasSubstr(R"(the array "1" in the place of "0")"));
  EXPECT_THAT(misfit({here[0], here[1], {"x", DataType::byte, {}, 1}}),
              HasSubstr(R"(it has an array "x")"));
}

}  // namespace
}  // namespace standfast::state
