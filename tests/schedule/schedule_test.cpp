// Runs schedules on symbols, to show that each byte gets each contribution exactly once.

#include "schedule/schedule.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <functional>
#include <map>
#include <set>

namespace standfast::schedule {
namespace {

/// The bytes of input that have gone into one byte: (rank, offset).
using Sum = std::multiset<std::pair<std::size_t, std::size_t>>;
using Buffer = std::map<std::size_t, Sum>;

/// Every rank's output. A byte that is written twice holds both values.
std::vector<Buffer> simulate(std::size_t ranks, const std::function<void(Schedule&, Place)>& plan) {
  std::vector<Schedule> schedules(ranks);
  std::vector<Buffer> outputs(ranks);
  std::map<std::pair<Rank, std::size_t>, Buffer> cells;
  const auto each_byte = [&](std::size_t rank, Stretch stretch, const auto& move) {
    RC_ASSERT(stretch.size() <= schedules[rank].length);
    for (std::size_t at = 0; at < stretch.size(); ++at) move(at, stretch.begin + at);
  };
  for (std::size_t rank = 0; rank < ranks; ++rank) {
    plan(schedules[rank], {rank_at(rank), ranks});
    RC_ASSERT(schedules[rank].cells == schedules[0].cells &&
              schedules[rank].length == schedules[0].length);
    for (const Stage& stage : schedules[rank].stages) {
      Buffer& cell = cells[{rank_at(rank), stage.cell}];
      each_byte(rank, stage.input, [&](auto at, auto offset) { cell[at].emplace(rank, offset); });
    }
  }
  for (std::size_t rank = 0; rank < ranks; ++rank) {
    const std::optional<Reduce>& reduce = schedules[rank].reduce;
    each_byte(rank, reduce ? reduce->input : Stretch{}, [&](auto at, auto offset) {
      Sum sum{{rank, offset}};
      for (std::size_t peer = 0; peer < ranks; ++peer) {
        if (peer != rank) sum.merge(Sum(cells[{rank_at(peer), reduce->cell}][at]));
      }
      if (reduce->source) sum = cells[{*reduce->source, reduce->cell}][at];
      if (reduce->output) outputs[rank][reduce->output->begin + at] = sum;
      if (reduce->home) cells[{*reduce->home, reduce->cell}][at] = sum;
    });
    const std::optional<Keep>& keep = schedules[rank].keep;
    each_byte(rank, keep ? keep->input : Stretch{}, [&](auto at, auto offset) {
      outputs[rank][keep->output.begin + at].emplace(rank, offset);
    });
  }
  for (std::size_t rank = 0; rank < ranks; ++rank) {
    for (const Collect& collect : schedules[rank].collects) {
      Buffer& cell = cells[{collect.from, collect.cell}];
      each_byte(rank, collect.output,
                [&](auto at, auto offset) { outputs[rank][offset].merge(Sum(cell[at])); });
    }
  }
  return outputs;
}

/// Checks a property of random numbers of ranks and bytes, from a fixed seed.
void for_all_shapes(const std::function<void(std::size_t, std::size_t)>& property) {
  const auto result = rc::detail::checkTestable(
      [&] {
        const auto within = [](std::size_t least, std::size_t end) {
          return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(least, end));
        };
        const std::size_t ranks = within(1, 10);
        property(ranks, within(0, 300));
      },
      rc::detail::TestMetadata{}, rc::detail::TestParams{.seed = 1, .maxSuccess = 40});
  EXPECT_TRUE(result.is<rc::detail::SuccessResult>()) << rc::toString(result);
}

/// Checks each output against `route`, which says where the bytes from a peer must come from and go
/// to: (offset in the peer's input, offset in the rank's output), or nowhere.
using Route = std::optional<std::pair<std::size_t, std::size_t>>;
void expect_routes(std::size_t ranks, std::size_t bytes,
                   const std::function<void(Schedule&, Place)>& plan,
                   const std::function<Route(std::size_t from, std::size_t to)>& route) {
  std::vector<Buffer> expected(ranks);
  for (std::size_t pair = 0; pair < ranks * ranks; ++pair) {
    const std::size_t from = pair / ranks;
    const Route offsets = route(from, pair % ranks);
    for (std::size_t at = 0; offsets && at < bytes; ++at)
      expected[pair % ranks][offsets->second + at].emplace(from, offsets->first + at);
  }
  RC_ASSERT(simulate(ranks, plan) == expected);
}

TEST(Schedule, ReduceAndGatherReachAllOrTheRoot) {
  for_all_shapes([](std::size_t ranks, std::size_t bytes) {
    const auto root = bytes % 2 == 0 ? std::nullopt : std::optional(rank_at(bytes % ranks));
    const auto served = [&](std::size_t to) { return root.value_or(rank_at(to)) == rank_at(to); };
    for (const Home home : {Home::neighbour, Home::own}) {
      expect_routes(
          ranks, bytes, [&](Schedule& s, Place place) { reduce(s, place, bytes, 16, root, home); },
          [&](std::size_t, std::size_t to) { return served(to) ? Route({0, 0}) : Route(); });
    }
    expect_routes(
        ranks, bytes, [&](Schedule& s, Place) { reduce_everywhere(s, bytes); },
        [&](std::size_t, std::size_t) { return Route({0, 0}); });
    expect_routes(
        ranks, bytes, [&](Schedule& s, Place place) { gather(s, place, bytes, {bytes}, root); },
        [&](std::size_t from, std::size_t to) {
          return served(to) ? Route({0, from * bytes}) : Route();
        });
  });
}

TEST(Schedule, EachPartReachesItsRankOnce) {
  for_all_shapes([](std::size_t ranks, std::size_t bytes) {
    const std::size_t root = bytes % ranks;
    expect_routes(
        ranks, bytes,
        [&](Schedule& s, Place place) { scatter(s, place, {bytes}, bytes, rank_at(root)); },
        [&](std::size_t from, std::size_t to) {
          return from == root ? Route({to * bytes, 0}) : Route();
        });
    expect_routes(
        ranks, bytes, [&](Schedule& s, Place place) { reduce_scatter(s, place, {bytes}); },
        [&](std::size_t, std::size_t to) { return Route({to * bytes, 0}); });
    expect_routes(
        ranks, bytes, [&](Schedule& s, Place place) { alltoall(s, place, {bytes}, {bytes}); },
        [&](std::size_t from, std::size_t to) { return Route({to * bytes, from * bytes}); });
  });
}

TEST(Schedule, BroadcastWritesToAllButItsRoot) {
  for_all_shapes([](std::size_t ranks, std::size_t bytes) {
    const std::size_t root = bytes % ranks;
    Buffer sent;
    for (std::size_t at = 0; at < bytes; ++at) sent[at].emplace(root, at);
    for (const auto plan : {broadcast, ranks > 1 ? broadcast_in_blocks : broadcast}) {
      const auto outputs =
          simulate(ranks, [&](Schedule& s, Place place) { plan(s, place, bytes, rank_at(root)); });
      for (std::size_t rank = 0; rank < ranks; ++rank) {
        RC_ASSERT(outputs[rank] == (rank == root ? Buffer() : sent));
      }
    }
  });
}

}  // namespace
}  // namespace standfast::schedule
