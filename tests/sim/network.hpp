#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <random>
#include <vector>

#include "transport/board.hpp"

namespace standfast::sim {

/// The boards of one view, one for each rank, and the links between them. Unlike shared memory, a
/// link takes its time, and loses what a dead sender had not yet got across.
class Network {
 public:
  struct Frame {
    std::size_t offset = 0;
    Bytes bytes;
  };

  struct Link {
    void deliver();

    std::byte* destination = nullptr;
    Rank to{};
    unsigned speed = 1;  ///< Its chance of being served, against 16 for a process.
    std::deque<Frame> frames{};
  };

  Network(std::size_t ranks, std::mt19937_64& random);

  [[nodiscard]] transport::Board board(Rank rank) const;
  [[nodiscard]] std::vector<Link>& links_from(Rank rank) { return ends_[index_of(rank)]->links; }

  /// Each of the rank's links keeps a random number of its oldest frames.
  void lose_sender(Rank rank, std::mt19937_64& random);

 private:
  struct End final : transport::Mirror {
    void wrote(std::size_t offset, std::span<const std::byte> bytes,
               std::optional<Rank> reader) override;

    std::shared_ptr<std::byte> memory;
    std::vector<Link> links;
  };

  std::vector<std::unique_ptr<End>> ends_;
};

}  // namespace standfast::sim
