#pragma once

#include <optional>
#include <span>

#include "channel/record.hpp"
#include "channel/storage.hpp"

namespace standfast::channel {

/// The stream from a peer, cut into records. Part of a record is kept from one link to the next.
class Inbound {
 public:
  /// The next link starts at `position`, which is not past `received`. What it repeats is left out.
  void restart(Position position) { repeated_ = received() - position; }

  /// Where the next bytes go. Call it only when `take` has no more, and `header` is acceptable.
  std::span<std::byte> room();
  void filled(std::size_t bytes);

  /// Of the next record, as soon as it is here.
  [[nodiscard]] std::optional<Header> header() const;
  /// That record's frame, if all of it is here. It lasts until `room` or `tidy` is called.
  std::optional<std::span<const std::byte>> take(const Header& header);

  [[nodiscard]] Position taken() const { return taken_; }
  [[nodiscard]] Position received() const { return taken_ + held_.size(); }

  /// Gives back memory that has not been needed since the last call.
  void tidy();
  [[nodiscard]] std::size_t capacity() const { return buffer_.bytes().size(); }

 private:
  [[nodiscard]] std::size_t window() const;
  void resize(std::size_t bytes);

  Storage buffer_;
  std::span<std::byte> held_;  ///< Received and not taken.
  Position taken_ = kFirstPosition;
  std::size_t repeated_ = 0;
};

}  // namespace standfast::channel
