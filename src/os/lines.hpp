#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "os/fd.hpp"

namespace standfast::os {

/// Splits what a descriptor gives into lines, blocking or not as the descriptor is.
class LineReader {
 public:
  LineReader(Fd source, std::size_t longest) : source_(std::move(source)), longest_(longest) {}

  [[nodiscard]] int fd() const { return source_.get(); }

  /// Reads once. False if nothing came: the source has `ended`, or it would block.
  bool fill();
  /// The next line that has been read and is not blank, without its LF or CRLF. One that is too
  /// long is an error, once, and the rest of it is skipped.
  std::optional<Result<std::string>> next();
  [[nodiscard]] bool ended() const { return ended_; }

 private:
  Fd source_;
  std::size_t longest_;
  std::string unread_;
  bool skipping_ = false;
  bool ended_ = false;
};

}  // namespace standfast::os
