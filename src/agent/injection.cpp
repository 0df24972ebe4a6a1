#include "agent/injection.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <set>
#include <sstream>

#include "base/text.hpp"
#include "base/try.hpp"

namespace standfast::agent {
namespace {

// In the order of their enumerations.
constexpr std::array<std::string_view, 6> kKinds{"kill",       "freeze", "slow",
                                                 "reset-link", "flip",   "corrupt"};
constexpr std::array<std::string_view, 8> kPoints{"idle", "collective", "update",     "repair",
                                                  "send", "recv",       "checkpoint", "after"};

Error refuse(std::string reason) { return {ErrorKind::invalid_argument, std::move(reason)}; }

template <typename Choice, std::size_t Count>
Status choose(Choice& choice, const std::array<std::string_view, Count>& names,
              std::string_view word) {
  const auto found = std::ranges::find(names, word);
  if (found == names.end()) {
    std::string all;
    for (const std::string_view name : names)
      all += fmt::format("{}{}", all.empty() ? "" : ", ", name);
    return refuse(fmt::format("'{}' is not one of {}", word, all));
  }
  choice = static_cast<Choice>(found - names.begin());
  return {};
}

Status set(Injection& injection, std::string_view key, std::string_view value, std::size_t ranks) {
  if (key == "at") return choose(injection.point, kPoints, value);
  if (key == "for") {
    if (injection.kind != Injection::Kind::slow) return refuse("only slow takes for=");
    const Result<Duration> delay = parse_duration(value);
    SF_TRY(delay);
    injection.delay = delay.value();
    return {};
  }
  if (key != "rank" && key != "step")
    return refuse(fmt::format("'{}' is not one of rank, step, at, for", key));
  std::uint64_t whole = 0;
  const auto [end, problem] = std::from_chars(value.begin(), value.end(), whole);
  if (problem != std::errc{} || end != value.end()) {
    return refuse(fmt::format("{} needs a whole number, not '{}'", key, value));
  }
  if (key == "step") {
    injection.step = Step{whole};
    return {};
  }
  if (whole >= ranks)
    return refuse(fmt::format("the job has no rank {}; the last is {}", whole, ranks - 1));
  injection.rank = rank_at(whole);
  return {};
}

Status fill(Injection& injection, std::size_t ranks) {
  std::string plain;
  for (const unsigned char letter : injection.text) {
    if (std::isspace(letter) == 0) plain += static_cast<char>(std::tolower(letter));
  }
  std::ranges::replace(plain, '_', '-');
  std::istringstream parts(plain);
  std::string part;
  std::getline(parts, part, ':');
  SF_TRY(choose(injection.kind, kKinds, part));
  std::set<std::string> seen;
  while (std::getline(parts, part, ',')) {
    const std::string key = part.substr(0, part.find('='));
    if (!seen.insert(key).second) return refuse(key + " is given twice");
    SF_TRY(set(injection, key, part.substr(std::min(key.size() + 1, part.size())), ranks));
  }
  if (!seen.contains("rank")) return refuse("it needs a rank, as in kill:rank=2,step=40");
  const bool harms =
      injection.kind == Injection::Kind::flip || injection.kind == Injection::Kind::corrupt;
  if (harms && injection.point != wire::Point::idle && injection.point != wire::Point::update)
    return refuse("flip and corrupt strike only at=idle or at=update");
  return {};
}

}  // namespace

Result<Injection> parse_injection(std::string_view text, std::size_t ranks) {
  Injection injection{.text = std::string(text)};
  if (const Status filled = fill(injection, ranks); !filled.ok()) {
    return refuse(fmt::format("--inject {}: {}", text, filled.error().message()));
  }
  return injection;
}

}  // namespace standfast::agent
