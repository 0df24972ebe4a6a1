#include "insight/stragglers.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace standfast::insight {

std::string Straggler::deed() const {
  std::string text = fmt::format(
      "is steadily the last to arrive: the others wait for it {:.0f}% of the time", share * 100);
  if (per_step) text += fmt::format(", {:.1f} ms a step", Seconds(*per_step).count() * 1000);
  return text;
}

/// A repair, a pause or a silent host makes waits that say nothing about speed.
bool Stragglers::is_same_job(std::span<const RankSight> ranks) const {
  return std::ranges::equal(before_, ranks, [](const RankSight& was, const RankSight& is) {
    return was.pid == is.pid && was.step <= is.step && was.state != State::unknown &&
           is.state != State::unknown && was.state != State::held && is.state != State::held;
  });
}

void Stragglers::observe(Instant now, std::span<const RankSight> ranks) {
  std::erase_if(suspects_, [&](const auto& entry) {
    const RankSight& sight = ranks[index_of(entry.first)];
    return sight.state != State::unknown && sight.pid != entry.second.lag.pid;
  });
  if (is_same_job(ranks)) {
    std::uint64_t steps = 0;
    std::uint64_t operations = 0;
    bool looping = false;
    for (const RankSight& is : ranks) {
      const RankSight& was = before_[index_of(is.rank)];
      operations = std::max(operations, is.operations - was.operations);
      if (!was.step || !is.step) continue;
      looping = true;
      steps = std::max(steps, number(*is.step) - number(*was.step));
    }
    if (now - began_ < kPeriod || (looping ? steps < kSteps : operations < kOperations)) return;
    judge(now - began_, steps, ranks);
  }
  began_ = now;
  before_.assign(ranks.begin(), ranks.end());
}

void Stragglers::judge(Duration period, std::uint64_t steps, std::span<const RankSight> ranks) {
  std::vector<std::pair<Duration, Rank>> waits;  // Of those that take part.
  for (const RankSight& is : ranks) {
    const RankSight& was = before_[index_of(is.rank)];
    if (is.operations > was.operations) waits.emplace_back(is.waited - was.waited, is.rank);
  }
  if (waits.size() < 2) return;
  std::ranges::sort(waits);
  // For a rank before it, this is the median of the others, or the lower of their two.
  const Duration usual = waits[waits.size() / 2].first;
  for (const auto& [waited, rank] : waits) {
    const Duration lag = std::min(usual - waited, period);
    const double share = Seconds(lag) / Seconds(period);
    const bool late = share >= kLate;
    Suspect& suspect = suspects_[rank];
    suspect.lag.pid = ranks[index_of(rank)].pid;
    if (late) {
      suspect.lag = {rank, suspect.lag.pid, share,
                     steps > 0 ? std::optional<Duration>(lag / steps) : std::nullopt};
    }
    suspect.against = late == suspect.named ? 0 : suspect.against + 1;
    if (suspect.against == kSteady) suspect = {suspect.lag, 0, late};
  }
}

std::vector<Straggler> Stragglers::named() const {
  std::vector<Straggler> found;
  for (const auto& [rank, suspect] : suspects_) {
    if (suspect.named) found.push_back(suspect.lag);
  }
  return found;
}

}  // namespace standfast::insight
