// The memory through which the ranks of a view run their collectives.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "base/ids.hpp"
#include "base/limits.hpp"
#include "os/doorbell.hpp"
#include "transport/baton.hpp"
#include "transport/mirror.hpp"
#include "wire/signature.hpp"

namespace standfast::transport {

template <std::size_t Capacity>
struct Text {
  std::uint32_t size;
  std::array<char, Capacity> letters;
};

/// The elements that a rank sends to one peer, and that it expects from it.
struct Flow {
  std::uint64_t sent;
  std::uint64_t expected;
};

/// A rank's count tables.
struct Traffic {
  std::uint64_t balance;
  std::uint64_t longest;  ///< The bytes of the longest part that it sends.
  std::array<Flow, limits::kRanks> flows;
};

/// A rank's announcement of one operation. The first bytes of data share a line with the rest.
struct alignas(kApart) Notice {
  static constexpr std::size_t kDataBytes = 4 * limits::kKiB;
  static constexpr std::size_t kDataInFirstLine = kLine - sizeof(Mark) - sizeof(wire::Signature);

  Mark sequence;
  wire::Signature signature;
  std::array<std::byte, kDataBytes> data;
  std::uint64_t element_bytes;        ///< Written only if the signature has details.
  Text<limits::kLabelBytes> label;    ///< Likewise.
  Text<limits::kCauseBytes> refusal;  ///< Written only if the signature says refused.
  Traffic traffic;                    ///< Written only by a kind with count tables.
};

/// One rank's part of a board. It starts as zeros.
struct Panel {
  /// A rank is at most two notices ahead of another, which may still read its last completed one.
  static constexpr std::size_t kNotices = 4;
  /// Enough in flight for a fast link, in chunks that are worth a system call.
  static constexpr std::size_t kRingBytes = 2 * limits::kMiB;
  /// Without links only so much of it exists, which stays in cache.
  static constexpr std::size_t kShortRingBytes = 512 * limits::kKiB;

  alignas(kApart) os::Doorbell doorbell;
  alignas(kApart) Mark core;  ///< Where it last waited, plus one. Only without links.
  /// How many rounds it has taken through each stage, over all operations of the view.
  alignas(kApart) Mark staged;
  alignas(kApart) Mark reduced;
  alignas(kApart) Mark collected;
  std::array<Notice, kNotices> notices;
  alignas(4 * limits::kKiB) std::array<std::byte, kRingBytes> ring;
  Batons batons;  ///< Only with links.
};

/// One rank's sight of all panels: those in the memory that it shares, and its copies of the
/// others. Every write is followed by `share`, which costs nothing unless there is a mirror.
class Board {
 public:
  /// By rank in the group. Null for the ranks that share the memory, which has them in this order.
  using Copies = std::vector<std::shared_ptr<Panel>>;

  /// A tree is quickest if sending to a whole team takes about as long as one message's trip.
  /// Between hosts that is several sends. Within one, the trip is nothing but the two ends' work.
  static constexpr std::size_t kRadix = 8;
  static constexpr std::size_t kRadixOnOneHost = 2;

  /// For so many ranks that share it.
  static constexpr std::size_t bytes_for(std::size_t ranks, bool linked = false) {
    return ranks * (linked ? sizeof(Panel) : offsetof(Panel, ring) + Panel::kShortRingBytes);
  }

  Board() = default;
  Board(const std::shared_ptr<std::byte>& memory, Copies copies,
        std::shared_ptr<Mirror> mirror = nullptr, std::size_t radix = kRadix)
      : panels_(std::move(copies)), mirror_(std::move(mirror)), radix_(radix) {
    sharing_ = static_cast<std::size_t>(std::ranges::count(panels_, nullptr));
    std::size_t seat = 0;
    for (std::shared_ptr<Panel>& each : panels_) {
      copied_.push_back(each != nullptr);
      if (!each)
        each = {memory, reinterpret_cast<Panel*>(memory.get() + bytes_for(seat++, linked()))};
    }
  }

  [[nodiscard]] Panel& panel(Rank rank) const { return *panels_[index_of(rank)]; }
  /// Whether some panels are copies, which is so for all ranks of a group or for none. A rank may
  /// then write only its own panel.
  [[nodiscard]] bool linked() const { return sharing_ < panels_.size(); }
  [[nodiscard]] std::size_t ring_bytes() const {
    return linked() ? Panel::kRingBytes : Panel::kShortRingBytes;
  }
  /// Whether `reader`, or any other rank, reads this rank's panel itself and no copy.
  [[nodiscard]] bool is_seen(std::optional<Rank> reader) const {
    return reader ? !copied_[index_of(*reader)] : sharing_ > 1;
  }
  /// If ranks meet through a tree: its radix, a power of two.
  [[nodiscard]] std::optional<std::size_t> radix() const {
    return linked() && panels_.size() > radix_ ? std::optional(radix_) : std::nullopt;
  }
  [[nodiscard]] Mirror* mirror() const { return mirror_.get(); }

  /// The pointer keeps the panel mapped.
  [[nodiscard]] std::shared_ptr<os::Doorbell> doorbell(Rank rank) const {
    return {panels_[index_of(rank)], &panel(rank).doorbell};
  }

  /// For `reader` alone, or for all.
  void share(const void* first, std::size_t bytes, std::optional<Rank> reader = {}) const {
    if (mirror_ == nullptr) [[likely]] {
      return;
    }
    mirror_->wrote({static_cast<const std::byte*>(first), bytes}, reader);
  }

  void publish(Mark& mark, std::uint64_t value) const {
    mark.write(value);
    share(&mark, sizeof mark);
  }

 private:
  std::vector<std::shared_ptr<Panel>> panels_;
  std::shared_ptr<Mirror> mirror_;
  std::size_t radix_ = kRadix;
  std::vector<bool> copied_;  ///< By rank.
  std::size_t sharing_ = 0;
};

}  // namespace standfast::transport
