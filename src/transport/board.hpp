// The memory through which the ranks of a view run their collectives.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "base/ids.hpp"
#include "base/limits.hpp"
#include "os/doorbell.hpp"
#include "wire/signature.hpp"

namespace standfast::transport {

inline constexpr std::size_t kLine = 64;
inline constexpr std::size_t kApart = 2 * kLine;  // Cores fetch lines in pairs.

/// A number that only grows. Whoever reads a value sees what its writer wrote before.
class Mark {
 public:
  [[nodiscard]] std::uint64_t read() const { return __atomic_load_n(&value_, __ATOMIC_ACQUIRE); }
  void write(std::uint64_t value) { __atomic_store_n(&value_, value, __ATOMIC_RELEASE); }

 private:
  std::uint64_t value_;
};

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
  static constexpr std::size_t kRingBytes = 512 * limits::kKiB;

  alignas(kApart) os::Doorbell doorbell;
  /// How many rounds it has taken through each stage, over all operations of the view.
  alignas(kApart) Mark staged;
  alignas(kApart) Mark reduced;
  alignas(kApart) Mark collected;
  std::array<Notice, kNotices> notices;
  alignas(4 * limits::kKiB) std::array<std::byte, kRingBytes> ring;
};

/// Carries writes between boards that share no memory: in order for each pair of ranks, some time
/// later, or never if the writer dies.
class Mirror {
 public:
  Mirror() = default;
  Mirror(const Mirror&) = delete;
  Mirror& operator=(const Mirror&) = delete;
  Mirror(Mirror&&) = delete;
  Mirror& operator=(Mirror&&) = delete;
  virtual ~Mirror() = default;

  virtual void wrote(std::size_t offset, std::span<const std::byte> bytes,
                     std::optional<Rank> reader) = 0;
};

/// One rank's sight of all panels. Every write is followed by `share`, which costs nothing in real
/// shared memory, and lets the simulator run the same loops over links that delay and lose.
class Board {
 public:
  static constexpr std::size_t bytes_for(std::size_t ranks) { return ranks * sizeof(Panel); }

  Board() = default;
  explicit Board(std::shared_ptr<std::byte> memory, Mirror* mirror = nullptr)
      : memory_(std::move(memory)), mirror_(mirror) {}

  [[nodiscard]] Panel& panel(Rank rank) const {
    return reinterpret_cast<Panel*>(memory_.get())[index_of(rank)];
  }

  /// The pointer keeps the board mapped.
  [[nodiscard]] std::shared_ptr<os::Doorbell> doorbell(Rank rank) const {
    return {memory_, &panel(rank).doorbell};
  }

  /// For `reader` alone, or for all.
  void share(const void* first, std::size_t bytes, std::optional<Rank> reader = {}) const {
    if (mirror_ == nullptr) [[likely]] {
      return;
    }
    const auto* written = static_cast<const std::byte*>(first);
    mirror_->wrote(static_cast<std::size_t>(written - memory_.get()), {written, bytes}, reader);
  }

  void publish(Mark& mark, std::uint64_t value) const {
    mark.write(value);
    share(&mark, sizeof mark);
  }

 private:
  std::shared_ptr<std::byte> memory_;
  Mirror* mirror_ = nullptr;
};

}  // namespace standfast::transport
