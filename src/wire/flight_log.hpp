#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/ids.hpp"
#include "wire/gauges.hpp"
#include "wire/signature.hpp"

namespace standfast::wire {

/// The flight recorder: a rank's last operations, in memory that its agent can read whether the
/// rank runs, is frozen or is dead. It starts as zeros. Any thread may write, and none ever waits.
class FlightLog {
 public:
  static constexpr std::size_t kEntries = 64;

  /// The start of a name, padded with zeros.
  using Name = std::array<char, 40>;
  static Name shorten(std::string_view text) {
    Name name{};
    text.copy(name.data(), name.size());
    return name;
  }

  struct Entry {
    Kind kind = Kind::barrier;
    DataType type = DataType::byte;
    std::uint16_t unused = 0;
    std::int32_t peer = -1;    ///< A message's other end, as a world rank; -1 for any.
    std::uint64_t number = 0;  ///< A collective's sequence number, a tag or an offset.
    std::uint64_t count = 0;
    Name group{};
    Name label{};
    GroupId group_id{};

    /// `barrier #3 on group "world"`.
    [[nodiscard]] std::string text() const;
  };

  enum class Stage : std::uint8_t { pending, done, failed };

  /// Returns the ticket for `end`.
  std::uint64_t begin(const Entry& entry) {
    const std::uint64_t ticket = begun_.fetch_add(1, std::memory_order_relaxed) + 1;
    Slot& slot = slots_[ticket % kEntries];
    const auto words = std::bit_cast<std::array<std::uint64_t, kWords>>(entry);
    for (std::size_t i = 0; i < kWords; ++i)
      slot.words[i].store(words[i], std::memory_order_relaxed);
    slot.stamp.store(stamp(ticket, Stage::pending), std::memory_order_release);
    return ticket;
  }

  void end(std::uint64_t ticket, bool succeeded) {
    std::atomic<std::uint64_t>& held = slots_[ticket % kEntries].stamp;
    if (held.load(std::memory_order_relaxed) != stamp(ticket, Stage::pending)) return;
    held.store(stamp(ticket, succeeded ? Stage::done : Stage::failed), std::memory_order_relaxed);
  }

  /// Gives the entry another number, unless a later one has begun. It takes no atomic instruction.
  bool renumber(std::uint64_t ticket, std::uint64_t number) {
    if (begun_.load(std::memory_order_relaxed) != ticket) return false;
    slots_[ticket % kEntries].words[offsetof(Entry, number) / sizeof number].store(
        number, std::memory_order_relaxed);
    return true;
  }

  /// What the rank is doing, to follow its name: "is in barrier #3 on group "world"".
  [[nodiscard]] std::string activity() const;
  /// A line for each operation, the oldest first.
  [[nodiscard]] std::vector<std::string> history() const;
  [[nodiscard]] std::vector<std::pair<Entry, Stage>> read() const;
  /// How many entries it has ever had.
  [[nodiscard]] std::uint64_t begun() const { return begun_.load(std::memory_order_relaxed); }

  Gauges gauges;

 private:
  static constexpr std::size_t kWords = sizeof(Entry) / sizeof(std::uint64_t);

  static constexpr std::uint64_t stamp(std::uint64_t ticket, Stage stage) {
    return (ticket << 2U) | static_cast<std::uint64_t>(stage);
  }

  struct alignas(64) Slot {
    std::atomic<std::uint64_t> stamp;
    std::array<std::atomic<std::uint64_t>, kWords> words;
  };

  std::atomic<std::uint64_t> begun_;
  std::array<Slot, kEntries> slots_;
};

/// `send to rank 1 with tag 7 on group "world"`. `number` is the tag, or an offset in a window.
std::string name_message(Kind kind, std::string_view peer, std::uint64_t number,
                         std::string_view group);

}  // namespace standfast::wire
