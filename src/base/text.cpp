#include "base/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <utility>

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
  static constexpr std::array<std::pair<std::string_view, double>, 7> kUnits{
      {{"", 1}, {"ms", 1e-3}, {"s", 1}, {"sec", 1}, {"m", 60}, {"min", 60}, {"h", 3600}}};
  const std::string_view trimmed = text.substr(std::min(text.find_first_not_of(' '), text.size()));
  double amount = 0;
  const auto [end, problem] = std::from_chars(trimmed.begin(), trimmed.end(), amount);
  std::string unit;
  for (const unsigned char letter : std::string_view(end, trimmed.end())) {
    if (std::isspace(letter) == 0) unit += static_cast<char>(std::tolower(letter));
  }
  for (const auto& [name, seconds] : kUnits) {
    if (problem == std::errc{} && unit == name && amount > 0) {
      return to_duration(Seconds(amount * seconds));
    }
  }
  return Error(ErrorKind::invalid_argument,
               fmt::format("'{}' is not a time above zero, such as 500ms, 3s or 10m", text));
}

Result<std::size_t> parse_whole(std::string_view source, std::string_view text, std::size_t least,
                                std::size_t most) {
  constexpr std::string_view kSpace = " \t\r\n";
  std::string_view digits = text.substr(std::min(text.find_first_not_of(kSpace), text.size()));
  digits = digits.substr(0, digits.find_last_not_of(kSpace) + 1);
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
