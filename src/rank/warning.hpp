#pragma once

#include <fmt/core.h>
#include <unistd.h>

#include <string_view>

#include "base/ids.hpp"
#include "base/printable.hpp"
#include "os/fd.hpp"

namespace standfast::rank {

/// Writes one line to standard error.
inline void warn_from(Rank rank, std::string_view text) {
  const auto line =
      fmt::format("standfast: warning from rank {}: {}\n", number(rank), printable(text, true));
  static_cast<void>(os::write_all(STDERR_FILENO, line));
}

}  // namespace standfast::rank
