#pragma once

#include <cstddef>
#include <deque>
#include <map>
#include <memory>
#include <random>
#include <vector>

#include "transport/board.hpp"

namespace standfast::sim {

class Process;

/// The boards of one group, one for each member, and the links between them. Unlike shared memory,
/// a link takes its time, and loses what a dead sender had not yet got across. Chance
/// decides whether the ranks behave as on one host, or as on several, and then whether they meet
/// through a tree.
class Network {
 public:
  struct Frame {
    std::size_t offset = 0;
    Bytes bytes;
    std::span<const std::byte>
        lent{};  ///< In place of `bytes`, so that it is read as late as may be.
  };

  struct Link {
    void deliver();

    std::byte* destination = nullptr;
    Rank to{};
    Rank to_in_group{};
    unsigned speed = 1;  ///< Its chance of being served, against 16 for a process.
    std::deque<Frame> frames{};
    Process* reader = nullptr;
  };

  /// All ranks here are world ranks. With a `radix`, they are as on several hosts.
  Network(const std::vector<Rank>& members, std::mt19937_64& random,
          std::optional<std::size_t> radix = {});

  [[nodiscard]] bool linked() const { return ends_.begin()->second->only_panel.has_value(); }
  [[nodiscard]] transport::Board board(Rank rank) const;
  /// None, for a rank that is no member.
  [[nodiscard]] std::span<Link> links_from(Rank rank);

  /// Each of the rank's links keeps a random number of its oldest frames.
  void lose_sender(Rank rank, std::mt19937_64& random);

 private:
  struct End final : transport::Mirror {
    void write(const std::byte* place, std::span<const std::byte> bytes,
               std::optional<Rank> reader) override;
    void lend(const std::byte* place, std::span<const std::byte> bytes,
              std::optional<Rank> reader) override;
    void reclaim() override;
    void send(const std::byte* place, Frame frame, std::optional<Rank> reader);

    std::shared_ptr<std::byte> memory;
    std::optional<std::size_t> only_panel;  ///< That it may write, if the boards are `linked`.
    std::vector<Link> links;
  };

  std::map<Rank, std::shared_ptr<End>> ends_;
  std::size_t radix_ = transport::Board::kRadix;
};

}  // namespace standfast::sim
