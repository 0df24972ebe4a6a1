// An account in words.

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "base/printable.hpp"
#include "base/text.hpp"
#include "insight/waits.hpp"
#include "membership/view.hpp"

namespace standfast::insight {
namespace {

constexpr std::size_t kWaitsShown = 16;
constexpr std::size_t kRanksShown = 4;

std::string tell_wait(const Wait& wait) {
  return fmt::format("{} {} {} in {}\n", name_ranks(wait.ranks),
                     wait.ranks.size() == 1 ? "waits" : "wait",
                     wait.awaited.empty() ? "for data" : "for " + name_ranks(wait.awaited),
                     printable(wait.operation));
}

std::string tell_rank(const RankSight& sight) {
  std::string text =
      fmt::format("  {} {}",
                  sight.pid != 0 ? membership::name(sight.rank, {sight.host, sight.pid})
                                 : name_ranks({&sight.rank, 1}),
                  sight.activity);
  if (const auto quiet = std::chrono::floor<std::chrono::seconds>(sight.quiet); quiet.count() > 0)
    text += fmt::format("; its log has had nothing new for {}", name_duration(quiet));
  text = printable(text) + '\n';
  if (sight.mute) text += "    It gave no stack in time: native code may hold Python's lock.\n";
  std::istringstream lines(sight.stack.value_or(""));
  for (std::string line; std::getline(lines, line);) text += "    " + printable(line) + '\n';
  return text;
}

}  // namespace

std::string tell(const Account& account, std::span<const RankSight> ranks, bool everyone) {
  std::string text;
  const std::size_t shown = std::min(account.waits.size(), everyone ? SIZE_MAX : kWaitsShown);
  for (const Wait& wait : std::span(account.waits).first(shown)) text += tell_wait(wait);
  if (shown < account.waits.size())
    text += fmt::format("and there are {} further waits\n", account.waits.size() - shown);

  std::vector<Rank> unasked = all_ranks(ranks.size());
  std::erase_if(unasked, [&](Rank rank) { return ranks[index_of(rank)].state != State::unasked; });
  if (!unasked.empty()) {
    text += fmt::format("The controller has not answered, so {} may not be late at all.\n",
                        name_ranks(unasked));
  }

  const auto section = [&](const std::string& heading, std::span<const Rank> members) {
    text += heading + '\n';
    const std::size_t most = std::min(members.size(), everyone ? SIZE_MAX : kRanksShown);
    for (const Rank rank : members.first(most)) text += tell_rank(ranks[index_of(rank)]);
    if (most < members.size()) text += "  and " + name_ranks(members.subspan(most)) + '\n';
  };
  if (!account.roots.empty())
    section(fmt::format("The cause is {}:", name_ranks(account.roots)), account.roots);
  for (const std::vector<Rank>& cycle : account.cycles) {
    section(fmt::format("There is a deadlock: {} {}:", name_ranks(cycle),
                        cycle.size() == 1 ? "waits for itself" : "wait for each other"),
            cycle);
  }
  if (account.roots.empty() && account.cycles.empty()) {
    section("No rank is seen to hold up another:", all_ranks(ranks.size()));
  } else if (everyone) {
    section("All ranks:", all_ranks(ranks.size()));
  }
  return text;
}

}  // namespace standfast::insight
