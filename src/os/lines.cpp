#include "os/lines.hpp"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <utility>

#include "base/limits.hpp"

namespace standfast::os {

bool LineReader::fill() {
  if (ended_) return false;
  std::array<char, 16 * limits::kKiB> part{};
  const ssize_t got = TEMP_FAILURE_RETRY(::read(fd(), part.data(), part.size()));
  ended_ = got == 0 || (got < 0 && errno != EAGAIN);
  if (got > 0) unread_.append(part.data(), static_cast<std::size_t>(got));
  if (ended_) unread_ += '\n';  // The last line may lack its own.
  return got > 0;
}

std::optional<Result<std::string>> LineReader::next() {
  for (;;) {
    const std::size_t end = unread_.find('\n');
    const bool whole = end != std::string::npos;
    if (!whole && unread_.size() <= longest_ + 1) return std::nullopt;
    std::string line = unread_.substr(0, end);
    unread_.erase(0, whole ? end + 1 : end);
    if (std::exchange(skipping_, !whole)) continue;
    if (whole && line.ends_with('\r')) line.pop_back();
    if (line.size() > longest_) {
      return Error(ErrorKind::invalid_argument,
                   "a line is longer than " + std::to_string(longest_) + " bytes");
    }
    if (line.find_first_not_of(" \t\r") != std::string::npos) return line;
  }
}

}  // namespace standfast::os
