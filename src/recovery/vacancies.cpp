#include "recovery/vacancies.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"

namespace standfast::recovery {

std::optional<Event> Vacancies::review(Instant now, Duration patience, const Controller& controller,
                                       const Placement& placement, Orders& out) {
  if (std::exchange(roomier_, false) && controller.protecting()) {
    std::vector<Rank> ranks = returning(all_ranks(placement.seats().size()), controller, placement);
    if (!ranks.empty()) return Wished{Wish::grow, std::move(ranks)};
  }
  if (!controller.protecting() || controller.running()) {
    *this = {};
    return std::nullopt;
  }
  const std::vector<Rank> ranks = placement.vacancies();
  if (std::exchange(told_, ranks) != ranks) {
    warned_ = false;
    return Vacant{ranks};
  }
  if (ranks.empty() || despaired_) return std::nullopt;

  std::vector<Rank> orphans = ranks;
  std::erase_if(orphans, [&](Rank rank) { return !placement.orphaned(rank); });
  despaired_ = !orphans.empty() && !controller.can_shrink(ranks);
  if (despaired_)
    return Hopeless{"no host has a copy of the per-rank state of " + name_ranks(orphans)};
  if (!std::exchange(warned_, true)) {
    out.emplace_back(
        Effect(Warn{fmt::format("no host has room for {}; waiting up to {} for one to join",
                                name_ranks(ranks), name_duration(patience))}));
  }
  despaired_ = std::ranges::any_of(
      ranks, [&](Rank rank) { return now - placement.seat(rank).vacated >= patience; });
  if (!despaired_) return std::nullopt;
  return Hopeless{fmt::format(
      "no host came to take {} within {} (a --standby takes as many as its -n; see also "
      "--rejoin-timeout)",
      name_ranks(ranks), name_duration(patience))};
}

std::vector<Rank> returning(std::span<const Rank> ranks, const Controller& controller,
                            const Placement& placement) {
  const auto can_return = [&](Rank rank) {
    return placement.seat(rank).absent && !placement.orphaned(rank);
  };
  std::set<Rank> seen;
  std::vector<Rank> chosen;
  for (const Rank rank : ranks) {
    if (!can_return(rank) || seen.contains(rank)) continue;
    const std::set<Rank> replica = controller.replica_of(rank);
    seen.insert(replica.begin(), replica.end());
    std::vector<Rank> more = chosen;
    more.insert(more.end(), replica.begin(), replica.end());
    if (std::ranges::all_of(replica, can_return) && placement.has_room(more))
      chosen = std::move(more);
  }
  std::ranges::sort(chosen);
  return chosen;
}

}  // namespace standfast::recovery
