#include "cli/words.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <sstream>
#include <utility>

#include "base/limits.hpp"
#include "base/spelling.hpp"
#include "base/text.hpp"
#include "base/try.hpp"
#include "cli/refuse.hpp"

namespace standfast::cli {
namespace {

/// Commas and white space both separate.
std::vector<std::string> items_of(std::string_view text) {
  std::string spaced(text);
  std::ranges::replace(spaced, ',', ' ');
  std::istringstream stream(spaced);
  std::vector<std::string> items;
  for (std::string item; stream >> item;) items.push_back(item);
  return items;
}

Result<wire::Address> read_address(std::string_view flag, const std::string& text,
                                   std::uint16_t port) {
  const bool bracketed = text.starts_with('[');
  const bool bare = !bracketed && std::ranges::count(text, ':') > 1;  // IPv6, with no port.
  const std::size_t end = bare ? std::string::npos : text.find(bracketed ? ']' : ':');
  const std::string host = bracketed ? text.substr(1, end - 1) : text.substr(0, end);
  const std::string rest = end == std::string::npos ? "" : text.substr(end + (bracketed ? 1 : 0));
  in6_addr parsed{};
  const bool garbled =
      bare && ::inet_pton(AF_INET6, host.substr(0, host.find('%')).c_str(), &parsed) != 1;
  if (host.empty() || garbled || host.find_first_of("[]/") != std::string::npos ||
      (bracketed && end == std::string::npos) || !(rest.empty() || rest.starts_with(':'))) {
    return refuse(fmt::format("{} takes HOST:PORT or [IPV6]:PORT, not '{}'", flag, text));
  }
  if (rest.empty()) return wire::Address{host, port};
  const auto typed =
      parse_whole(fmt::format("the port of {}", flag), rest.substr(1), 0, UINT16_MAX);
  SF_TRY(typed);
  return wire::Address{host, static_cast<std::uint16_t>(typed.value())};
}

}  // namespace

Status check_transport(std::string_view text) {
  if (text == "auto" || text == "shm" || text == "tcp" || text == "fabric") return {};
  return refuse(fmt::format("--transport is auto, shm, tcp or fabric, not '{}'", text));
}

Status read_time(const char* flag, const std::string& text, Duration least, Duration& time) {
  if (text.empty()) return {};
  const Result<Duration> parsed = parse_duration(text);
  if (!parsed.ok()) return refuse(fmt::format("{}: {}", flag, parsed.error().message()));
  if (parsed.value() < least)
    return refuse(fmt::format("{} is at least {}", flag, name_duration(least)));
  time = parsed.value();
  return {};
}

Status read_command(std::string_view flag, std::string_view text, std::vector<std::string>& words) {
  const auto among = [](std::string_view set, char c) {
    return set.find(c) != std::string_view::npos;
  };
  bool in_word = false;
  char quote = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (quote == 0 && among(" \t\r\n", c)) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    const bool escapes = c == '\\' && at + 1 < text.size() &&
                         (quote == 0 || (quote == '"' && among("\"\\$`", text[at + 1])));
    if (escapes) {
      words.back() += text[++at];
    } else if (quote == 0 && among("'\"", c)) {
      quote = c;
    } else if (c == quote) {
      quote = 0;
    } else {
      words.back() += c;
    }
  }
  if (quote != 0) return refuse(fmt::format("{} has a {} that is not closed", flag, quote));
  if (!text.empty() && (words.empty() || words.front().empty()))
    return refuse(fmt::format("{} names no program", flag));
  return {};
}

Result<std::vector<Rank>> read_ranks(std::string_view flag, std::string_view text) {
  std::vector<Rank> ranks;
  for (const std::string& item : items_of(text)) {
    const std::size_t dash = item.find('-');
    const auto first = parse_whole(flag, item.substr(0, dash), 0, limits::kRanks - 1);
    SF_TRY(first);
    const auto last = parse_whole(flag, item.substr(dash + 1), first.value(), limits::kRanks - 1);
    SF_TRY(last);
    for (std::size_t rank = first.value(); rank <= last.value(); ++rank) {
      if (std::ranges::count(ranks, rank_at(rank)) > 0)
        return refuse(fmt::format("{} names rank {} twice", flag, rank));
      ranks.push_back(rank_at(rank));
    }
  }
  return ranks;
}

Result<std::vector<wire::Address>> read_addresses(std::string_view flag, std::string_view text,
                                                  std::uint16_t port) {
  std::vector<wire::Address> addresses;
  for (const std::string& item : items_of(text)) {
    const Result<wire::Address> address = read_address(flag, item, port);
    SF_TRY(address);
    addresses.push_back(address.value());
  }
  return addresses;
}

Result<wire::Address> read_listener(std::string_view flag, std::string_view text) {
  const std::string typed(trimmed(text));
  const bool port_alone = typed.find_first_not_of("0123456789") == std::string::npos;
  Result<wire::Address> address = read_address(flag, port_alone ? "127.0.0.1:" + typed : typed, 0);
  if (address.ok() && (address.value().host == typed || typed.ends_with(']')))
    return refuse(fmt::format("{} takes PORT or HOST:PORT, not '{}'", flag, text));
  return address;
}

}  // namespace standfast::cli
