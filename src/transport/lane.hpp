// The way from one sender of messages to one receiver.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>

#include "base/limits.hpp"
#include "os/doorbell.hpp"
#include "transport/mirror.hpp"

namespace standfast::transport {

struct Frame {
  // NOLINTNEXTLINE(performance-enum-size): a frame has no padding.
  enum class Kind : std::uint16_t {
    whole,  ///< A small message.
    offer,  ///< Announces a message that stays with its sender until a receive takes it.
    piece,  ///< More of the oldest offer that was taken.
    // Requests. `tag` is the window's key, `bytes` the offset in it, and `slot` holds the bits
    // below. `id` is a write's immediate data, or else how many bytes the reply is to have.
    put,
    accumulate,
    get,
    fetch_add,
    compare_swap,
    reply,    ///< To the oldest request that wants one.
    refusal,  ///< Of all writes to the window `tag`, from the one that ends at position `bytes`.
  };
  static constexpr std::uint16_t kOp = 0xFF;
  static constexpr std::uint16_t kLast = 0x100;     ///< Of a write's pieces.
  static constexpr std::uint16_t kNotice = 0x200;   ///< It has immediate data.
  static constexpr std::uint16_t kRefused = 0x400;  ///< Of a reply.

  [[nodiscard]] bool is_message() const { return kind <= Kind::piece; }
  [[nodiscard]] bool is_request() const { return kind >= Kind::put && kind <= Kind::compare_swap; }

  Kind kind = Kind::whole;
  std::uint16_t slot = 0;     ///< Of an offer.
  std::uint32_t payload = 0;  ///< The bytes that follow.
  std::uint64_t tag = 0;
  std::uint64_t bytes = 0;  ///< Of the whole message.
  std::uint64_t id = 0;     ///< Of an offer; never 0.
};

/// Carries frames from a sender to a receiver, and the receiver's answers back. It starts as zeros,
/// and holds no lock that a dead rank could keep.
///
/// Taking an offer and withdrawing it race. In shared memory, the end that first clears its slot
/// wins, so neither needs the other. If each end has a copy of the lane, the sender decides: it
/// withdraws at once, and the receiver asks for one offer at a time and waits until that is
/// granted.
struct Lane {
  static constexpr std::size_t kRingBytes = 256 * limits::kKiB;  // When full, the sender waits.
  static constexpr std::size_t kOffers = 4096;  // With so many open, the sender waits.
  static constexpr std::size_t kLargestPayload = kRingBytes / 8;

  struct Answer {
    std::uint16_t slot;
    bool wanted;  ///< False if the message does not fit the buffer.
  };

  /// In shared memory the receiver polls the next frame itself, so that a small message takes one
  /// cache line's trip. A frame's first word is written last, and has a stamp in the upper bits of
  /// `payload`. The sender sees to it that no old data passes for one.
  static constexpr unsigned kStampShift = 48;
  static std::uint64_t stamp(std::uint64_t position) {
    return ((position / kRingBytes) | 0x8000U) << kStampShift;
  }
  std::atomic_ref<std::uint64_t> first_word(std::uint64_t position) {
    return std::atomic_ref(reinterpret_cast<std::uint64_t&>(ring[position % kRingBytes]));
  }
  bool is_stamped(std::uint64_t position) {
    return (first_word(position).load(std::memory_order_acquire) ^ stamp(position)) >>
               kStampShift ==
           0;
  }

  alignas(kApart) Mark written;
  alignas(kApart) Mark read;
  alignas(kApart) Mark consumed;  ///< The weight of all whole messages that receives have taken.
  alignas(kApart) Mark applied;   ///< Requests up to this position have landed and been counted.
  Mark refusals;                  ///< How many refusals the receiver has issued by then.
  alignas(kApart) Mark answered;
  std::array<Answer, kOffers> answers;
  std::atomic<std::uint64_t> asked;    ///< Between copies: an offer's id, and the answer to it.
  std::atomic<std::uint64_t> granted;  ///< Between copies: an offer's id.
  alignas(kApart) std::array<std::atomic<std::uint64_t>, kOffers> offers;  ///< The open ones' ids.
  alignas(4 * limits::kKiB) std::array<std::byte, kRingBytes> ring;
};

/// What both ends of a lane have. An end is for one thread at a time.
class LaneEnd {
 public:
  /// Of a lane in shared memory.
  LaneEnd(Lane& lane, os::Doorbell& peers_bell) : lane_(&lane), peers_bell_(&peers_bell) {}
  /// Of a copy.
  LaneEnd(Lane& lane, Mirror& mirror, Rank peer) : lane_(&lane), mirror_(&mirror), peer_(peer) {}

  [[nodiscard]] bool mirrored() const { return mirror_ != nullptr; }
  /// Wakes the peer after news. A mirror does that when the news arrives.
  void ring() const {
    if (!mirrored()) peers_bell_->tap();
  }

 protected:
  [[nodiscard]] Lane& lane() const { return *lane_; }
  void share(const void* first, std::size_t bytes) const {
    if (mirrored() && bytes > 0)
      mirror_->wrote({static_cast<const std::byte*>(first), bytes}, peer_);
  }
  void publish(std::atomic<std::uint64_t>& word, std::uint64_t value) const {
    word = value;
    share(&word, sizeof word);
  }

 private:
  Lane* lane_;
  os::Doorbell* peers_bell_ = nullptr;
  Mirror* mirror_ = nullptr;
  Rank peer_{};
};

/// The sender's end.
class Outlet : public LaneEnd {
 public:
  using LaneEnd::LaneEnd;

  /// False if there is no room. An offer is open from then on.
  bool write(const Frame& frame, std::span<const std::byte> payload);
  /// To an offer that a receive has taken.
  std::optional<Lane::Answer> next_answer();
  /// False if a receive has come first.
  bool withdraw(std::uint16_t slot, std::uint64_t id);
  [[nodiscard]] std::uint64_t consumed() const { return lane().consumed.read(); }
  /// Where the last frame ends, in bytes since the lane began.
  [[nodiscard]] std::uint64_t position() const { return lane().written.read(); }
  [[nodiscard]] std::uint64_t applied() const { return lane().applied.read(); }
  [[nodiscard]] std::uint64_t refusals() const { return lane().refusals.read(); }

 private:
  std::uint64_t read_as_last_seen_ = 0;
  std::uint64_t answers_read_ = 0;
  std::uint64_t data_until_ = 0;  ///< From here on, every line of the ring began a frame a lap ago.
};

/// The receiver's end.
class Inlet : public LaneEnd {
 public:
  enum class Fate : std::uint8_t { undecided, granted, withdrawn };

  using LaneEnd::LaneEnd;

  /// The first frame.
  [[nodiscard]] std::optional<Frame> peek() {
    if (mirrored() ? lane().written.read() == position() : !lane().is_stamped(position())) {
      behind_ = 0;
      return std::nullopt;
    }
    Frame frame;
    std::memcpy(&frame, &lane().ring[position() % Lane::kRingBytes], sizeof frame);
    frame.payload &= UINT16_MAX;
    // Nothing after a malformed frame can be read, so its receives end at their deadlines.
    if (frame.payload > Lane::kLargestPayload || frame.slot >= Lane::kOffers) return std::nullopt;
    return frame;
  }
  /// Removes the frame that `peek` showed, and copies the start of its payload.
  void pop(const Frame& frame, std::span<std::byte> into);
  void consume(std::uint64_t weight);
  /// Where the last frame that was removed ends.
  [[nodiscard]] std::uint64_t position() const { return lane().read.read(); }
  /// Says that the requests up to there have been applied, but for so many refusals.
  void acknowledge(std::uint64_t refusals);

  [[nodiscard]] bool is_open(const Frame& offer) const {
    return lane().offers[offer.slot] == offer.id;
  }
  /// False if the offer is known to be withdrawn. Otherwise `answer` must follow.
  bool take(const Frame& offer);
  /// If the lane is `mirrored`, this only asks for the offer, and `fate` tells whether it comes.
  void answer(const Frame& offer, bool wanted);
  [[nodiscard]] Fate fate(const Frame& offer) const;

 private:
  void advance(Mark& mark, std::uint64_t value, std::uint64_t& shared);

  unsigned behind_ = 0;  ///< Frames that it has removed since it last found none.
  std::uint64_t read_shared_ = 0;
  std::uint64_t consumed_shared_ = 0;
};

}  // namespace standfast::transport
