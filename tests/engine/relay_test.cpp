// A small allreduce through the relay, in lock-step rounds, at sizes that no real test can reach.

#include "engine/relay.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cstring>
#include <deque>
#include <map>
#include <set>

#include "os/mapping.hpp"
#include "transport/board.hpp"

namespace standfast::engine {
namespace {

using transport::Batons;

struct Cost {
  std::size_t rounds = 0;
  std::size_t messages = 0;
  std::size_t most_links = 0;  ///< Of one rank.
};

/// Each rank writes batons of its own, and the others see them a round later.
class Wires final : public transport::Mirror {
 public:
  explicit Wires(std::size_t ranks)
      : ranks_(ranks), memory_(os::map_zeros(2 * ranks * sizeof(Batons)).value()) {}

  [[nodiscard]] Batons& sight(Rank viewer, Rank writer) const {
    return reinterpret_cast<Batons*>(
        memory_.get())[index_of(writer) + (viewer == writer ? 0 : ranks_)];
  }

  void write(const std::byte* place, std::span<const std::byte> bytes,
             std::optional<Rank> reader) override {
    const auto offset = static_cast<std::size_t>(place - memory_.get());
    under_way_[offset].assign(bytes.begin(), bytes.end());
    pairs_.emplace(rank_at(offset / sizeof(Batons)), reader.value());
  }

  /// What one rank has sent another in a round is one message. False if there was none.
  bool deliver() {
    if (pairs_.empty()) return false;
    for (const auto& [offset, bytes] : std::exchange(under_way_, {}))
      std::ranges::copy(bytes, memory_.get() + offset + (ranks_ * sizeof(Batons)));
    ++cost.rounds;
    for (const auto& [from, to] : std::exchange(pairs_, {})) {
      ++cost.messages;
      links_[from].insert(to);
      cost.most_links = std::max(cost.most_links, links_[from].size());
    }
    return true;
  }

  Cost cost;

 private:
  std::size_t ranks_;
  std::shared_ptr<std::byte> memory_;
  std::map<std::size_t, Bytes> under_way_;
  std::set<std::pair<Rank, Rank>> pairs_;
  std::map<Rank, std::set<Rank>> links_;
};

Cost sum_rank_numbers(std::size_t size) {
  Wires wires(size);
  std::deque<Relay> relays;
  for (const Rank rank : all_ranks(size)) {
    const auto sight = [&wires, rank](Rank writer) -> Batons& { return wires.sight(rank, writer); };
    const std::uint64_t own = index_of(rank);
    relays.emplace_back(schedule::Place{rank, size}, transport::Board::kRadix, sight, wires)
        .begin({{.kind = wire::Kind::allreduce, .type = DataType::uint64, .count = 1}},
               std::as_bytes(std::span(&own, 1)));
  }
  do {
    for (Relay& relay : relays) relay.advance();
  } while (wires.deliver());

  const auto has_the_sum = [&](const Relay& relay) {
    std::uint64_t sum = 0;
    std::memcpy(&sum, relay.data(), sizeof sum);
    return !relay.awaited() && relay.summary().agreed && sum == size * (size - 1) / 2;
  };
  EXPECT_TRUE(std::ranges::all_of(relays, has_the_sum)) << size << " ranks";
  return wires.cost;
}

TEST(Growth, ASmallAllreducesRoundsAndLinksGoWithTheLogarithmOfTheRanks) {
  for (const auto& [size, levels] : std::map<std::size_t, std::size_t>{
           {9, 2}, {64, 2}, {65, 3}, {512, 3}, {1024, 4}, {16384, 5}}) {
    const Cost cost = sum_rank_numbers(size);
    fmt::print("A small allreduce on {} ranks: {} rounds, {} messages, at most {} links a rank\n",
               size, cost.rounds, cost.messages, cost.most_links);
    EXPECT_LE(cost.rounds, (2 * levels) - 1);
    EXPECT_LT(cost.messages, 3 * size);
    EXPECT_LT(cost.most_links, levels * transport::Board::kRadix);
  }
}

}  // namespace
}  // namespace standfast::engine
