#include "recovery/plan.hpp"

#include <algorithm>
#include <cstdint>

namespace standfast::recovery {

std::optional<wire::Plan> plan_from_memory(std::span<const Shards> sets,
                                           std::span<const Holding> members) {
  std::optional<Step> newest;
  for (const Holding& member : members) newest = std::max(newest, member.step);
  if (!newest) return std::nullopt;

  wire::Plan plan{wire::Origin::memory, {.step = *newest}};
  for (const Holding& member : members) {
    if (member.step == newest) {
      plan.sources.push_back(member.rank);
    } else if (!member.newcomer && std::ranges::count(member.kept.own, *newest) == 0) {
      return std::nullopt;
    }
  }
  return cover(sets, plan.sources) ? std::optional(plan) : std::nullopt;
}

std::optional<wire::Plan> plan_from_snapshot(std::span<const Holding> members, wire::Stamp oldest) {
  std::optional<wire::Plan> plan;
  for (const wire::Stamp stamp : members.front().kept.snapshots) {
    const auto has_it = [&](const Holding& member) {
      return std::ranges::count(member.kept.snapshots, stamp) > 0;
    };
    if (stamp < oldest || !std::ranges::all_of(members, has_it)) continue;
    plan = {wire::Origin::snapshot, stamp};
    oldest = stamp;
  }
  return plan;
}

std::optional<std::vector<wire::Move>> moves_for(std::span<const Shards> sets,
                                                 std::span<const Rank> members,
                                                 std::span<const Rank> sources) {
  if ((members.size() - sources.size()) * sets.size() > kMoves) return std::nullopt;
  std::vector<wire::Move> moves;
  for (std::uint32_t set = 0; set < sets.size(); ++set) {
    for (const std::vector<Rank>& holders : sets[set]) {
      const std::vector<Rank> good = only(holders, sources);
      std::size_t turn = set;
      for (const Rank rank : only(holders, members)) {
        if (!std::ranges::binary_search(sources, rank))
          moves.push_back({set, good[turn++ % good.size()], rank});
      }
    }
  }
  return moves;
}

}  // namespace standfast::recovery
