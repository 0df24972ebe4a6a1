// Ranks, numbers and times, as messages spell them and as people type them.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/ids.hpp"
#include "base/time.hpp"
#include "standfast/error.hpp"

namespace standfast {

/// "rank 3" or "ranks 0-2, 5".
std::string name_ranks(std::span<const Rank> ranks);

/// "250 ms", "3 s".
std::string name_duration(Duration duration);

/// Reads "3", "3s", "1.5 S", "3000ms", "10m", "10min" or "1h". A bare number is seconds.
Result<Duration> parse_duration(std::string_view text);

/// White space around it is ignored. `source` names where the text is from, for the error.
Result<std::size_t> parse_whole(std::string_view source, std::string_view text, std::size_t least,
                                std::size_t most);

/// The same for a setting, which keeps its value if the text is empty.
template <typename Number, typename Setting>
Status read_whole(std::string_view source, std::string_view text, std::size_t least,
                  std::size_t most, Setting& setting) {
  if (text.empty()) return {};
  const Result<std::size_t> value = parse_whole(source, text, least, most);
  if (!value.ok()) return value.error();
  setting = static_cast<Number>(value.value());
  return {};
}

/// An error that blames `culprits`.
Error blame(ErrorKind kind, std::string message, std::span<const Rank> culprits);

}  // namespace standfast
