#include "cli/drill/faults.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <string_view>
#include <utility>

namespace standfast::cli::drill {
namespace {

// A fault in a step may be felt in the next. A second one there could take the last good copy.
constexpr std::uint64_t kReach = 1;

constexpr std::size_t kFaultsPerFreeze = 8;
// A freeze takes this long to be found.
constexpr Duration kLongestFreeze = std::chrono::seconds(10);

void drop_near(std::vector<std::uint64_t>& steps, std::uint64_t step) {
  std::erase_if(steps,
                [&](std::uint64_t each) { return each + kReach >= step && each <= step + kReach; });
}

}  // namespace

Dealer::Dealer(std::uint64_t seed, const Records& course, const agent::Options& options)
    : random_(seed), options_(options) {
  for (const Record& record : course) {
    const auto [boundary, place] = record.moment;
    if (place == Moment::kStep) steps_.push_back(boundary);
    if (place < Moment::kStep) interludes_.push_back(boundary - 1);
    if (place != Moment::kBreak) continue;
    // No job survives a fault in the step that it breaks out of.
    drop_near(steps_, boundary);
    drop_near(interludes_, boundary);
  }
}

/// Unlike std::shuffle, it is the same in every standard library.
template <typename Card>
std::vector<Card> Dealer::shuffled(std::vector<Card> cards) {
  for (std::size_t left = cards.size(); left > 1; --left)
    std::swap(cards[left - 1], cards[below(left)]);
  return cards;
}

std::string Dealer::describe(Rank rank, const std::string& place) {
  const bool freeze = below(kFaultsPerFreeze) == 0 && options_.heartbeat_timeout <= kLongestFreeze;
  return fmt::format("{}:rank={},{}", freeze ? "freeze" : "kill", number(rank), place);
}

std::vector<std::string> Dealer::deal(std::size_t count) {
  if (options_.max_restarts)
    count = std::min(count, static_cast<std::size_t>(*options_.max_restarts));
  const bool in_repair = count > 3 || (count > 1 && below(2) == 0);

  // Points and ranks take turns, so that a few faults cover many. Rank 0 often has work of its own.
  const auto points = shuffled<std::string_view>({"idle", "collective", "update", "after"});
  std::vector<Rank> ranks = shuffled(all_ranks(options_.ranks()));
  std::iter_swap(ranks.begin(), std::ranges::find(ranks, Rank{0}));

  std::vector<std::uint64_t> steps = steps_;
  std::vector<std::uint64_t> interludes = interludes_;
  std::map<std::uint64_t, std::pair<Rank, std::string_view>> drawn;
  for (std::size_t turn = 0; drawn.size() + (in_repair ? 1 : 0) < count && !steps.empty(); ++turn) {
    const std::string_view point = points[turn % points.size()];
    const std::vector<std::uint64_t>& choice = point == "after" ? interludes : steps;
    if (choice.empty()) continue;
    const std::uint64_t step = choice[below(choice.size())];
    const Rank rank = ranks[drawn.size() % ranks.size()];
    drawn[step] = {rank, point};
    drop_near(steps, step);
    drop_near(interludes, step);
  }

  std::vector<std::string> faults;
  for (const auto& [step, fault] : drawn) {
    const auto [rank, point] = fault;
    faults.push_back(describe(rank, fmt::format("step={},at={}", step, point)));
    // It strikes in the first repair, and takes the replacement, which holds no copy yet.
    if (in_repair && faults.size() == 1) faults.push_back(describe(rank, "at=repair"));
  }
  return faults;
}

}  // namespace standfast::cli::drill
