#pragma once

#include <memory>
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

  /// The first `kHeadBytes` of that record's frame, if it is large and its rest could be diverted.
  [[nodiscard]] std::optional<std::span<const std::byte>> divertible(const Header& header) const;
  /// The rest goes straight to `place`, and `take` gives only the head.
  void divert(const Header& header, std::shared_ptr<std::byte> place);

  [[nodiscard]] Position taken() const { return taken_; }
  [[nodiscard]] Position received() const { return taken_ + held_.size() + diverted_; }

  /// Gives back memory that has not been needed since the last call.
  void tidy();
  [[nodiscard]] std::size_t capacity() const { return buffer_.bytes().size(); }

 private:
  [[nodiscard]] std::size_t window() const;
  void resize(std::size_t bytes);

  Storage buffer_;
  std::span<std::byte> held_;         ///< Received and not taken.
  std::shared_ptr<std::byte> place_;  ///< Of the next record's body, if that is diverted.
  std::span<std::byte> unfilled_;     ///< Of that place.
  std::size_t diverted_ = 0;          ///< The bytes that are there.
  Position taken_ = kFirstPosition;
  std::size_t repeated_ = 0;
};

}  // namespace standfast::channel
