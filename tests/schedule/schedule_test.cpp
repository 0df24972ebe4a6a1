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
    each_byte(rank, reduce ? reduce->stretch : Stretch{}, [&](auto at, auto offset) {
      Sum sum{{rank, offset}};
      for (std::size_t peer = 0; peer < ranks; ++peer)
        sum.merge(Sum(cells[{rank_at(peer), reduce->cell}][at]));
      outputs[rank][offset] = cells[{reduce->home, reduce->cell}][at] = sum;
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
        property(ranks, within(0, 700));
      },
      rc::detail::TestMetadata{}, rc::detail::TestParams{.seed = 1, .maxSuccess = 40});
  EXPECT_TRUE(result.is<rc::detail::SuccessResult>()) << rc::toString(result);
}

TEST(Schedule, AllreduceSumsEveryRankOnce) {
  for_all_shapes([](std::size_t ranks, std::size_t bytes) {
    Buffer expected;
    for (std::size_t at = 0; at < ranks * bytes; ++at)
      expected[at % bytes].emplace(at / bytes, at % bytes);
    const auto outputs =
        simulate(ranks, [&](Schedule& s, Place place) { allreduce(s, place, bytes); });
    RC_ASSERT(outputs == std::vector(ranks, expected));
  });
}

TEST(Schedule, AllgatherPlacesEveryRankOnce) {
  for_all_shapes([](std::size_t ranks, std::size_t bytes) {
    Buffer expected;
    for (std::size_t at = 0; at < ranks * bytes; ++at) expected[at].emplace(at / bytes, at % bytes);
    const auto outputs =
        simulate(ranks, [&](Schedule& s, Place place) { allgather(s, place, bytes); });
    RC_ASSERT(outputs == std::vector(ranks, expected));
  });
}

TEST(Schedule, BroadcastWritesOnlyToThoseWhoReceive) {
  for_all_shapes([](std::size_t ranks, std::size_t bytes) {
    const std::size_t root = bytes % ranks;
    Buffer sent;
    for (std::size_t at = 0; at < bytes; ++at) sent[at].emplace(root, at);
    const auto outputs = simulate(ranks, [&](Schedule& s, Place place) {
      broadcast(s, place, bytes, rank_at(root), place.rank != Rank{1});
    });
    for (std::size_t rank = 0; rank < ranks; ++rank) {
      RC_ASSERT(outputs[rank] == (rank == root || rank == 1 ? Buffer() : sent));
    }
  });
}

}  // namespace
}  // namespace standfast::schedule
