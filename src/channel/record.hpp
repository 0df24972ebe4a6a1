// What one peer says to another is one stream of records, which outlasts every link. Its bytes are
// numbered, so a new link takes up at the very byte where the last one stopped.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

namespace standfast::channel {

static_assert(std::endian::native == std::endian::little, "headers travel as they lie in memory");

/// The number of a byte in a stream. It wraps.
using Position = std::uint64_t;
/// Just below the limit, so that wrapping is no rare path.
inline constexpr Position kFirstPosition = Position{0} - 4096;

constexpr bool before(Position one, Position other) {
  return static_cast<std::int64_t>(one - other) < 0;
}

struct Header {
  enum class Kind : std::uint32_t {  // NOLINT(performance-enum-size): a header has no padding.
    frame,
    receipt,   ///< Only acknowledges.
    prompt,    ///< Asks for a receipt.
    farewell,  ///< The sender is gone, so the link need not be reopened.
    shun,      ///< The sender has dropped the receiver.
  };

  Kind kind = Kind::frame;
  std::uint32_t size = 0;  ///< Of the frame that follows, without its padding.
  Position delivered = 0;  ///< Of the opposite stream: all before this has been handed on.

  /// Of the whole record. Padding keeps every frame aligned.
  [[nodiscard]] constexpr std::size_t length() const {
    return (std::size_t{size} + 2 * sizeof(Header) - 1) / sizeof(Header) * sizeof(Header);
  }
};

/// So much of a large frame is enough to say where the rest belongs.
inline constexpr std::size_t kHeadBytes = 16;

/// Where one end stands with a peer.
struct Standing {
  Position received = kFirstPosition;
  std::uint64_t round = 0;  ///< The highest of any link between the two.
  bool dropped = false;
};

/// The last word of a handshake, with which the dialling end commits to the link. Of two links,
/// both ends keep the one with the higher round, or else the one that the higher peer dialled.
struct Resume {
  std::uint64_t round = 0;
  Position start = 0;  ///< Of the dialling end's stream on this link.
  Position received = 0;
};

}  // namespace standfast::channel
