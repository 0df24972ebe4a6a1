// What people type after a flag. What is accepted is in range, and reads the same once respelt.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "agent/injection.hpp"
#include "base/limits.hpp"
#include "base/spelling.hpp"
#include "base/text.hpp"
#include "cli/bench/plan.hpp"
#include "cli/words.hpp"
#include "launch/variables.hpp"
#include "parser.hpp"

namespace standfast::fuzz {
namespace {

bool read_duration(std::string_view input) {
  const Result<Duration> time = parse_duration(input);
  if (!time.ok()) return false;
  SF_CHECK(time.value() > Duration::zero() && time.value() <= kForever);
  const Duration again = parse_duration(name_duration(time.value())).value();
  SF_CHECK(std::chrono::abs(again - time.value()) <= (time.value() / 100'000) + Duration(1));
  return true;
}

const Parser kDuration{"duration", read_duration,
                       [] { return Seeds{"3", " 1.5 S", "3000ms", "10min", "1h", "2e-3 sec"}; }};

bool read_number(std::string_view input) {
  const Result<std::size_t> value = parse_whole("-n", input, 1, limits::kRanks);
  if (!value.ok()) return false;
  SF_CHECK(value.value() >= 1 && value.value() <= limits::kRanks);
  SF_CHECK(std::stoull(std::string(input)) == value.value());
  return true;
}

const Parser kNumber{"number", read_number, [] { return Seeds{"1", " 512\r\n"}; }};

bool read_addresses(std::string_view input) {
  const auto addresses = cli::read_addresses("--flag", as_typed(input), 29400);
  if (!addresses.ok()) return false;
  const auto again = cli::read_addresses("--flag", launch::list_of(addresses.value()), 1);
  SF_CHECK(again.ok() && again.value() == addresses.value());
  return true;
}

const Parser kAddresses{"addresses", read_addresses, [] {
                          return Seeds{"a:29400, b", "[::1]:5 ::1", "10.0.0.1:0,fe80::1%eth0"};
                        }};

bool read_listener(std::string_view input) {
  const Result<wire::Address> address = cli::read_listener("--serve", as_typed(input));
  if (!address.ok()) return false;
  SF_CHECK(cli::read_listener("--serve", address.value().text()).value() == address.value());
  return true;
}

const Parser kListener{"listener", read_listener, [] { return Seeds{" 9400", "a:0", "[::]:80"}; }};

bool read_misspelt(std::string_view input) {
  static const std::vector<std::string> known_names{"--spares", "--heartbeat-timeout",
                                                    "STANDFAST_KEY"};
  const std::string* meant = nearest(input, known_names);
  if (std::ranges::count(known_names, input) > 0) SF_CHECK(meant != nullptr && *meant == input);
  return meant != nullptr;
}

const Parser kMisspelt{"misspelt", read_misspelt,
                       [] { return Seeds{"--spares", "--hartbeat_timeout", "standfast_kye"}; }};

bool read_ranks(std::string_view input) {
  const Result<std::vector<Rank>> read = cli::read_ranks("--ranks", input);
  if (!read.ok()) return false;
  const std::vector<Rank>& ranks = read.value();
  SF_CHECK(std::set(ranks.begin(), ranks.end()).size() == ranks.size());
  for (const Rank rank : ranks) SF_CHECK(index_of(rank) < limits::kRanks);
  const std::string named = name_ranks(ranks);
  SF_CHECK(cli::read_ranks("--ranks", named.substr(named.find(' '))).value() == ranks);
  return true;
}

const Parser kRanks{"ranks", read_ranks, [] { return Seeds{"0,3", "0-2, 5 511"}; }};

bool read_command(std::string_view input) {
  std::vector<std::string> words;
  if (!cli::read_command("--orchestrator", input, words).ok()) return false;
  std::string quoted;
  for (const std::string& word : words) {
    quoted += " '";
    for (const char letter : word) quoted += letter == '\'' ? R"('\'')" : std::string(1, letter);
    quoted += "'";
  }
  std::vector<std::string> again;
  SF_CHECK(cli::read_command("--orchestrator", quoted, again).ok() && again == words);
  return true;
}

const Parser kCommand{"command", read_command,
                      [] { return Seeds{R"(python3 'my file.py' "a \"b\" \$c" d\ e '')"}; }};

bool read_injection(std::string_view input) {
  constexpr std::size_t kSize = 4;
  const Result<agent::Injection> read = agent::parse_injection(input, kSize);
  if (!read.ok()) return false;
  const agent::Injection& fault = read.value();
  SF_CHECK(fault.text == input && index_of(fault.rank) < kSize && fault.delay > Duration::zero());
  SF_CHECK(fault.kind <= agent::Injection::Kind::corrupt);
  return true;
}

const Parser kInjection{"injection", read_injection, [] {
                          return Seeds{"kill:rank=2,step=40", "Slow: rank=0, at=recv, for=20ms",
                                       "flip:rank=1,at=update", "reset-link:rank=3,at=collective"};
                        }};

/// Each line is one flag's value. An empty one is a flag that is left out.
bool read_bench_flags(std::string_view input) {
  cli::bench::Flags flags;
  for (auto* flag : {&flags.sizes, &flags.min_bytes, &flags.max_bytes, &flags.step_factor,
                     &flags.step_bytes, &flags.type, &flags.op, &flags.iterations, &flags.root}) {
    if (const std::string line = as_typed(cut(input, '\n')); !line.empty()) *flag = line;
  }
  const auto plan = cli::bench::make_plan(cli::bench::kShapes[1], flags);
  if (!plan.ok()) return false;
  SF_CHECK(!plan.value().trials.empty());
  for (const cli::bench::Trial& trial : plan.value().trials)
    SF_CHECK(trial.what.size <= limits::kBufferBytes && trial.what.size <= plan.value().room);
  return true;
}

const Parser kBenchFlags{"bench-flags", read_bench_flags, [] {
                           return Seeds{"8,64K,128MiB,1.5gb", "\n8\n128M\n4\n\nhalf\navg\n20\n1",
                                        "\n1k\n4k\n\n1k\nall\nall"};
                         }};

}  // namespace
}  // namespace standfast::fuzz
