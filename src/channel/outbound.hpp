#pragma once

#include <array>
#include <span>
#include <vector>

#include "channel/record.hpp"
#include "channel/storage.hpp"

namespace standfast::channel {

/// The stream to a peer: a ring that keeps each byte until the peer has it. A body that is lent has
/// its place in the ring, but stays where it is unless it is reclaimed before the peer has it.
class Outbound {
 public:
  using Piece = std::span<const std::byte>;
  using Pieces = std::array<Piece, 2>;

  void append(const Header& header, std::span<const std::byte> head = {},
              std::span<const std::byte> body = {}, bool lent = false);
  void reclaim();
  [[nodiscard]] bool has_loans() const { return !loans_.empty(); }

  /// What the present link has yet to take, if there are no loans.
  [[nodiscard]] Pieces unwritten() const { return between(written_, end_); }
  /// The same with loans, or the start of it: as many pieces as fit in `room`.
  [[nodiscard]] std::span<const Piece> unwritten(std::span<Piece> room) const;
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
  struct Loan {
    Position start;
    Piece bytes;

    [[nodiscard]] Position end() const { return start + bytes.size(); }
    /// What lies at `position` or later.
    [[nodiscard]] Loan from(Position position) const {
      const std::size_t past = before(start, position) ? position - start : 0;
      return {start + past, bytes.subspan(past)};
    }
  };

  [[nodiscard]] Pieces between(Position first, Position end) const;
  Position put(Position position, std::span<const std::byte> bytes);
  void resize(std::size_t bytes);
  void release();

  Storage ring_;
  std::vector<Loan> loans_;           ///< In order. All end past `kept_`.
  Position origin_ = kFirstPosition;  ///< It lies at the start of the ring.
  Position kept_ = kFirstPosition;
  Position written_ = kFirstPosition;
  Position acknowledged_ = kFirstPosition;  ///< Past `written_` while a link repeats bytes.
  Position frames_end_ = kFirstPosition;
  Position end_ = kFirstPosition;
};

}  // namespace standfast::channel
