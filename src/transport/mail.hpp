// The memory through which the ranks of a group send messages: a lane for each ordered pair.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "transport/board.hpp"

namespace standfast::transport {

struct Frame {
  // NOLINTNEXTLINE(performance-enum-size): a frame has no padding.
  enum class Kind : std::uint16_t {
    whole,  ///< A small message.
    offer,  ///< Announces a message that stays with its sender until a receive takes it.
    piece,  ///< More of the oldest offer that was taken.
  };

  Kind kind = Kind::whole;
  std::uint16_t slot = 0;     ///< Of an offer.
  std::uint32_t payload = 0;  ///< The bytes that follow.
  std::uint64_t tag = 0;
  std::uint64_t bytes = 0;  ///< Of the whole message.
  std::uint64_t id = 0;     ///< Of an offer; never 0.
};

/// Carries frames from one sender to one receiver, and the receiver's answers back. It starts as
/// zeros, and holds no lock that a dead rank could keep.
class Lane {
 public:
  static constexpr std::size_t kRingBytes = 256 * limits::kKiB;  // When full, the sender waits.
  static constexpr std::size_t kOffers = 4096;  // With so many open, the sender waits.

  struct Answer {
    std::uint16_t slot;
    bool wanted;  ///< False if the message does not fit the buffer.
  };

  // For the sender:

  /// False if there is no room.
  bool write(const Frame& frame, std::span<const std::byte> payload);
  void open_offer(std::uint16_t slot, std::uint64_t id) { offers_[slot] = id; }
  std::optional<Answer> next_answer();
  /// The weight of all whole messages that receives have taken.
  [[nodiscard]] std::uint64_t consumed() const { return consumed_.read(); }

  /// Taking an offer and withdrawing it race here, so that neither end needs the other. True for
  /// the one that comes first.
  bool close_offer(std::uint16_t slot, std::uint64_t id) {
    return offers_[slot].compare_exchange_strong(id, 0);
  }

  // For the receiver:

  [[nodiscard]] std::optional<Frame> peek() const;
  /// Removes the frame that `peek` showed, and copies the start of its payload.
  void pop(const Frame& frame, std::span<std::byte> into);
  [[nodiscard]] bool is_open(std::uint16_t slot, std::uint64_t id) const {
    return offers_[slot] == id;
  }
  void answer(Answer answer);
  void consume(std::uint64_t weight) { consumed_.write(consumed_.read() + weight); }

 private:
  alignas(kApart) Mark written_;
  alignas(kApart) std::uint64_t read_as_last_seen_;  // The sender's own line.
  std::uint64_t answers_read_;
  alignas(kApart) Mark read_;
  alignas(kApart) Mark consumed_;
  alignas(kApart) Mark answered_;
  std::array<Answer, kOffers> answers_;
  alignas(kApart) std::array<std::atomic<std::uint64_t>, kOffers> offers_;
  alignas(4 * limits::kKiB) std::array<std::byte, kRingBytes> ring_;
};

/// Where a rank learns which lanes lead to it, and sleeps until one has news.
struct alignas(4 * limits::kKiB) Desk {
  os::Doorbell doorbell;
  alignas(kApart) std::atomic<std::uint32_t> lanes;  ///< How many of `open` are set.
  std::array<std::atomic<bool>, limits::kRanks> open;
};

/// All desks and lanes. A lane takes memory only once its sender has opened it.
class Mail {
 public:
  /// Makes sure that touching a range cannot fail.
  using Reserve = std::function<Status(std::size_t offset, std::size_t bytes)>;

  static constexpr std::size_t desk_bytes(std::size_t ranks) { return ranks * sizeof(Desk); }
  static constexpr std::size_t bytes_for(std::size_t ranks) {
    return desk_bytes(ranks) + (ranks * ranks * sizeof(Lane));
  }

  Mail(std::shared_ptr<std::byte> memory, std::size_t ranks, Reserve reserve)
      : memory_(std::move(memory)), ranks_(ranks), reserve_(std::move(reserve)) {}

  [[nodiscard]] Desk& desk(Rank rank) const {
    return reinterpret_cast<Desk*>(memory_.get())[index_of(rank)];
  }
  /// The pointer keeps the memory mapped.
  [[nodiscard]] std::shared_ptr<os::Doorbell> doorbell(Rank rank) const {
    return {memory_, &desk(rank).doorbell};
  }

  /// By the sender, once.
  Result<Lane*> open(Rank from, Rank to) const;
  /// Null until it is open.
  [[nodiscard]] Lane* find(Rank from, Rank to) const;

 private:
  [[nodiscard]] std::size_t offset_of(Rank from, Rank to) const {
    return desk_bytes(ranks_) + (((index_of(from) * ranks_) + index_of(to)) * sizeof(Lane));
  }

  std::shared_ptr<std::byte> memory_;
  std::size_t ranks_;
  Reserve reserve_;
};

}  // namespace standfast::transport
