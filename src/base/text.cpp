#include "base/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "base/spelling.hpp"

namespace standfast {

std::string name_ranks(std::span<const Rank> ranks) {
  std::string text = ranks.size() == 1 ? "rank " : "ranks ";
  for (std::size_t first = 0; first < ranks.size();) {
    std::size_t last = first;
    while (last + 1 < ranks.size() && ranks[last + 1] == successor(ranks[last])) ++last;
    text += fmt::format("{}{}", first == 0 ? "" : ", ", number(ranks[first]));
    if (last > first) text += fmt::format("-{}", number(ranks[last]));
    first = last + 1;
  }
  return text;
}

std::string name_duration(Duration duration) {
  const double seconds = Seconds(duration).count();
  return seconds < 1 ? fmt::format("{:g} ms", seconds * 1000) : fmt::format("{:g} s", seconds);
}

Result<Duration> parse_duration(std::string_view text) {
  static constexpr auto kUnits =
      std::to_array<std::pair<std::string_view, double>>({{"", 1},
                                                          {"ms", 1e-3},
                                                          {"msec", 1e-3},
                                                          {"s", 1},
                                                          {"sec", 1},
                                                          {"second", 1},
                                                          {"m", 60},
                                                          {"min", 60},
                                                          {"minute", 60},
                                                          {"h", 3600},
                                                          {"hr", 3600},
                                                          {"hour", 3600},
                                                          {"d", 86400},
                                                          {"day", 86400}});
  const std::string_view typed = trimmed(text);
  double amount = 0;
  const auto [end, problem] = std::from_chars(typed.begin(), typed.end(), amount);
  std::string unit = plain({end, typed.end()});
  if (unit.size() > 2 && unit.ends_with('s')) unit.pop_back();  // A plural.
  for (const auto& [name, seconds] : kUnits) {
    if (problem == std::errc{} && unit == name && amount > 0) {
      return std::max(to_duration(Seconds(amount * seconds)), Duration(1));
    }
  }
  return Error(ErrorKind::invalid_argument,
               fmt::format("'{}' is not a time above zero, such as 500ms, 3s or 10m", text));
}

Result<std::size_t> parse_whole(std::string_view source, std::string_view text, std::size_t least,
                                std::size_t most) {
  const std::string_view digits = trimmed(text);
  std::size_t value = 0;
  const auto [end, problem] = std::from_chars(digits.begin(), digits.end(), value);
  if (problem == std::errc{} && end == digits.end() && value >= least && value <= most)
    return value;
  return Error(
      ErrorKind::invalid_argument,
      fmt::format("{} takes a whole number from {} to {}, not '{}'", source, least, most, digits));
}

Error blame(ErrorKind kind, std::string message, std::span<const Rank> culprits) {
  std::vector<int> ranks;
  ranks.reserve(culprits.size());
  for (const Rank rank : culprits) ranks.push_back(number(rank));
  return {kind, std::move(message), std::move(ranks)};
}

}  // namespace standfast
