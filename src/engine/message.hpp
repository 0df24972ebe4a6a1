#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "base/limits.hpp"
#include "engine/machine.hpp"
#include "standfast/group.hpp"

namespace standfast::engine {

/// A message up to this size is sent whole, without waiting for a receive. Others are offered.
inline constexpr std::size_t kWholeBytes = 16 * limits::kKiB;
/// The weight of one sender's whole messages that no receive has taken. Past it they are offered
/// too, so the receiver's memory is bounded and the sender is held back.
inline constexpr std::size_t kUnreceivedBytes = limits::kMiB;

/// What keeping a whole message costs its receiver.
constexpr std::size_t weight_of(std::size_t bytes) { return bytes + 128; }

constexpr bool tags_match(std::uint64_t offered, std::uint64_t wanted, std::uint64_t ignore) {
  return ((offered ^ wanted) & ~ignore) == 0;
}

/// Whether a buffer is sound and small, without the work of saying why not.
inline bool is_handy(const Input& data, std::size_t most_bytes) {
  return is_known(data.type) && (data.width == 0 || data.type == DataType::byte) &&
         data.count <= most_bytes && data.width <= most_bytes && data.bytes() <= most_bytes &&
         (data.data != nullptr || data.count == 0);
}

/// A send, a receive or a probe, and the base of what else goes through the mail.
struct Message : Task {
  /// Both check the arguments, and leave an error in `refusal`.
  Message(Input data, int to, std::uint64_t with_tag, std::optional<Seconds> limit, Place place);
  Message(wire::Kind of_kind, Output data, const Match& match, std::optional<Seconds> limit,
          Place place);

  /// Refuses it if it has more than an inject takes.
  void limit_to_inject();

  [[nodiscard]] bool matches(const Envelope& offered) const {
    return peer.value_or(Rank{offered.source}) == Rank{offered.source} &&
           tags_match(offered.tag, tag, ignore);
  }

  std::optional<Rank> peer;  ///< In the group. None for a receive from any.
  std::uint64_t tag = 0;
  std::uint64_t ignore = 0;
  std::span<const std::byte> input;
  std::span<std::byte> output;
  std::string refusal;
  Envelope envelope;  ///< What a receive or a probe has matched.

  // The messenger's:
  std::uint64_t id = 0;
  std::size_t moved = 0;  ///< Bytes, of one that was offered and taken.
  bool warned = false;
  bool overdue = false;

 protected:
  explicit Message(wire::Kind of_kind) : Task(of_kind) {}
};

/// What came of an attempt to do something at once, with no task.
enum class Haste : std::uint8_t { done, not_yet, needs_task };

/// Completes a message. A failure's text says why, and not of what.
using Finish = std::function<void(Message&, const std::optional<wire::Failure>&)>;

}  // namespace standfast::engine
