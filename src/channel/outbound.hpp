#pragma once

#include <array>
#include <span>

#include "channel/record.hpp"
#include "channel/storage.hpp"

namespace standfast::channel {

/// The stream to a peer: a ring that keeps each byte until the peer has it.
class Outbound {
 public:
  using Pieces = std::array<std::span<const std::byte>, 2>;

  void append(const Header& header, std::span<const std::byte> head = {},
              std::span<const std::byte> body = {});

  /// What the present link has yet to take.
  [[nodiscard]] Pieces unwritten() const { return from(written_); }
  [[nodiscard]] bool all_written() const { return written_ == end_; }
  void wrote(std::size_t bytes);

  /// False if so much was never sent.
  bool acknowledge(Position position);
  /// Whether a new link can start there.
  [[nodiscard]] bool keeps(Position position) const { return position - kept_ <= end_ - kept_; }
  void rewind(Position position);

  [[nodiscard]] Position acknowledged() const { return acknowledged_; }
  /// The bytes up to the end of the last frame that are not acknowledged.
  [[nodiscard]] std::size_t backlog() const {
    return before(acknowledged_, frames_end_) ? frames_end_ - acknowledged_ : 0;
  }

  /// Gives back memory that has not been needed since the last call.
  void tidy();
  [[nodiscard]] std::size_t capacity() const { return ring_.bytes().size(); }

 private:
  [[nodiscard]] Pieces from(Position position) const;
  Position put(Position position, std::span<const std::byte> bytes);
  void resize(std::size_t bytes);
  void release();

  Storage ring_;
  Position origin_ = kFirstPosition;  ///< It lies at the start of the ring.
  Position kept_ = kFirstPosition;
  Position written_ = kFirstPosition;
  Position acknowledged_ = kFirstPosition;  ///< Past `written_` while a link repeats bytes.
  Position frames_end_ = kFirstPosition;
  Position end_ = kFirstPosition;
};

}  // namespace standfast::channel
