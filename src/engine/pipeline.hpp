#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "engine/operation.hpp"
#include "kernels/reduce.hpp"
#include "schedule/schedule.hpp"
#include "transport/board.hpp"
#include "wire/caches.hpp"

namespace standfast::engine {

struct Settings {
  /// Has another thread run the callback, and then wake whoever drives the engine.
  std::function<void(std::shared_ptr<Callback>)> call_back;
  std::size_t chunk_bytes = 0;  ///< 0: by the operation's size.
  wire::Caches caches{};        ///< The same on all ranks of one host.
};

/// Runs a schedule through the ranks' rings, which stay in cache, a chunk a round. Each round is
/// staged, reduced and collected, and several are in flight. A rank's last `collected` mark is its
/// confirmation: whoever has seen all of them knows that all hold their outputs.
class Pipeline {
 public:
  Pipeline(const transport::Board& board, Place place, Settings settings)
      : board_(board), settings_(std::move(settings)) {
    regroup(place);
  }

  void regroup(Place place) {
    place_ = place;
    blocker_ = {};
    inputs_.resize(place.size);
    schedule_.stages.reserve(place.size);
    schedule_.collects.reserve(place.size);
  }

  /// For a new board.
  void reset() { base_ = rounds_ = 0; }

  /// Plans the operation. Unless the group has a relay, it also stages the first round. That needs
  /// no peer, and may come before the signatures agree: the notice is what publishes it.
  void prepare(const Operation& operation);
  /// Plans a confirmation round alone, for an operation whose output is in place.
  void prepare_confirmation();
  /// The signatures agree. `longest` is the longest part in the count tables, if there are any.
  void start(std::size_t longest);

  /// Does a bounded amount of what can be done without waiting. False if there was nothing.
  bool advance(Operation& operation);

  /// The operation ends, in whatever way, and its buffers may not be read any more.
  void finish();

  /// Such an operation may go unconfirmed, since the next one begins in another slot.
  [[nodiscard]] bool takes_one_round() const { return rounds_ == 1; }
  [[nodiscard]] bool holds_output() const { return collected_.own == rounds_; }
  /// Whether all ranks do. Not for a group with a relay, which finds that out itself.
  bool confirmed() { return holds_output() && reached(collected_, rounds_); }
  /// The rank that held up the oldest round at the last look.
  [[nodiscard]] Rank blocker() const { return blocker_; }

 private:
  /// The rounds of this operation that have passed a stage.
  struct Stage {
    transport::Mark transport::Panel::* mark;
    std::uint64_t own = 0;
    std::uint64_t all = 0;  ///< On every other rank, as far as is known.
  };

  void plan(const Operation& operation, std::size_t grain);
  [[nodiscard]] bool reduces_everywhere(const Operation& operation) const;
  [[nodiscard]] bool outlasts_its_readers(const Operation& operation) const;
  bool reached(Stage& stage, std::uint64_t rounds);
  void pass(Stage& stage);
  [[nodiscard]] std::byte* cell(Rank rank, std::size_t round, std::size_t index) const;
  void stage(const Operation& operation, std::size_t round);
  void hand_on(std::byte* own_cell, std::span<const std::byte> bytes, std::optional<Rank> reader,
               bool lasting);
  bool reduce(Operation& operation, std::size_t round);
  bool call_back(Operation& operation, const kernels::Reduction& reduction);
  void collect(const Operation& operation, std::size_t round);

  const transport::Board& board_;
  Place place_;
  Settings settings_;
  std::vector<const std::byte*> inputs_;

  schedule::Schedule schedule_;
  std::size_t chunk_ = 1;
  kernels::Store store_ = kernels::Store::cached;
  bool input_lasts_ = false;
  bool lent_ = false;
  std::uint64_t base_ = 0;  ///< The rounds of all earlier operations.
  std::size_t rounds_ = 0;  ///< Of the operation, once it has started.
  Stage staged_{&transport::Panel::staged};
  Stage reduced_{&transport::Panel::reduced};
  Stage collected_{&transport::Panel::collected};
  Rank blocker_{};
};

}  // namespace standfast::engine
