#include "insight/waits.hpp"

#include <algorithm>
#include <bitset>
#include <map>
#include <utility>

#include "base/limits.hpp"

namespace standfast::insight {
namespace {

using Sights = std::span<const RankSight>;
using RankSet = std::bitset<limits::kRanks>;
using Sort = Pending::Sort;

bool has_reached(const std::map<GroupId, Sequence>& marks, GroupId group, Sequence sequence) {
  const auto found = marks.find(group);
  return found != marks.end() && found->second >= sequence;
}

template <typename Test>
std::vector<Rank> among(std::span<const Rank> candidates, Sights ranks, Test test) {
  std::vector<Rank> found;
  for (const Rank rank : candidates) {
    if (index_of(rank) < ranks.size() && test(ranks[index_of(rank)])) found.push_back(rank);
  }
  return found;
}

std::vector<Rank> absent_from(GroupId group, Sequence sequence, std::span<const Rank> members,
                              Sights ranks) {
  const auto lacks = [&](auto marks) {
    return [=](const RankSight& each) { return !has_reached(each.*marks, group, sequence); };
  };
  // A log is short, but a collective that has ended anywhere has begun everywhere.
  const std::vector<Rank> unfinished = among(members, ranks, lacks(&RankSight::ended));
  if (unfinished.size() == members.size()) {
    if (auto late = among(members, ranks, lacks(&RankSight::begun)); !late.empty()) return late;
  }
  return among(unfinished, ranks, is_stalled);
}

bool has_counterpart(const Pending& own, Rank waiter, const RankSight& peer) {
  return std::ranges::any_of(peer.pending, [&](const Pending& theirs) {
    const Pending& send = own.sort == Sort::send ? own : theirs;
    const Pending& receive = own.sort == Sort::send ? theirs : own;
    return send.sort == Sort::send && receive.sort == Sort::receive && own.group == theirs.group &&
           ((send.number ^ receive.number) & ~receive.ignored) == 0 &&
           (theirs.peers.empty() || theirs.peers.front() == waiter);
  });
}

/// None if only its data is still to move.
std::vector<Rank> awaited_in(const Pending& pending, Rank waiter, Sights ranks,
                             const Groups& groups) {
  std::span<const Rank> others = pending.peers;
  if (const auto group = groups.find(pending.group); others.empty() && group != groups.end())
    others = group->second;
  if (pending.sort == Sort::collective)
    return absent_from(pending.group, Sequence{pending.number}, others, ranks);
  if (pending.sort == Sort::access) return among(others, ranks, is_stalled);
  const auto matches = [&](const RankSight& each) {
    return !is_stalled(each) && has_counterpart(pending, waiter, each);
  };
  if (!among(others, ranks, matches).empty()) return {};
  return among(others, ranks,
               [&](const RankSight& each) { return each.rank != waiter || others.size() == 1; });
}

std::vector<Wait> list_waits(Sights ranks, const Groups& groups) {
  const std::vector<Rank> unready = among(all_ranks(ranks.size()), ranks, [](const auto& each) {
    return each.state != State::held && each.state != State::absent;
  });
  std::vector<Wait> waits;
  std::map<std::pair<std::string, std::vector<Rank>>, std::size_t> places;
  const auto add = [&](Rank rank, const std::string& operation, const std::vector<Rank>& awaited) {
    const auto [place, fresh] = places.try_emplace({operation, awaited}, waits.size());
    if (fresh) waits.push_back({{}, operation, awaited});
    std::vector<Rank>& waiters = waits[place->second].ranks;
    if (waiters.empty() || waiters.back() != rank) waiters.push_back(rank);
  };
  for (const RankSight& sight : ranks) {
    if (sight.state == State::held && !unready.empty())
      add(sight.rank, "the hold at a step boundary", unready);
    if (sight.state != State::waiting) continue;
    for (const Pending& pending : sight.pending)
      add(sight.rank, pending.text, awaited_in(pending, sight.rank, ranks, groups));
  }
  return waits;
}

/// For each rank, all whom it waits for, directly or not.
std::vector<RankSet> reach_of(const std::vector<Wait>& waits, std::size_t size) {
  std::vector<RankSet> reach(size);
  for (const Wait& wait : waits) {
    RankSet awaited;
    for (const Rank rank : wait.awaited) awaited.set(index_of(rank));
    for (const Rank rank : wait.ranks) reach[index_of(rank)] |= awaited;
  }
  for (std::size_t via = 0; via < size; ++via) {
    for (RankSet& each : reach) {
      if (each[via]) each |= reach[via];
    }
  }
  return reach;
}

}  // namespace

bool is_stalled(const RankSight& rank) {
  return rank.state != State::waiting && rank.state != State::working && rank.state != State::held;
}

Account trace(Sights ranks, const Groups& groups) {
  Account account{list_waits(ranks, groups), {}, {}};
  const std::vector<RankSet> reach = reach_of(account.waits, ranks.size());
  const std::vector<Rank> everyone = all_ranks(ranks.size());
  // Ranks are not seen at one instant, and a caller may need only one of its pending operations.
  RankSet lively;
  for (const RankSight& each : ranks) lively[index_of(each.rank)] = each.quiet == Duration::zero();
  for (const Wait& wait : account.waits) {
    for (const Rank rank : wait.ranks)
      lively[index_of(rank)] = lively[index_of(rank)] || wait.awaited.empty();
  }
  for (const Rank rank : everyone) {
    if (ranks[index_of(rank)].state == State::unasked) continue;
    const std::size_t own = index_of(rank);
    const bool awaited = std::ranges::any_of(reach, [&](const RankSet& each) { return each[own]; });
    if (reach[own].none() && (awaited || ranks[own].state == State::frozen))
      account.roots.push_back(rank);
    // Waits that lead out of a circle may be all that its callers are really waiting in.
    const std::vector<Rank> circle =
        among(everyone, ranks, [&](const auto& each) { return reach[own][index_of(each.rank)]; });
    const auto leads_back = [&](Rank other) { return reach[index_of(other)][own]; };
    if (!circle.empty() && circle.front() == rank && (reach[own] & lively).none() &&
        std::ranges::all_of(circle, leads_back))
      account.cycles.push_back(circle);
  }
  return account;
}

}  // namespace standfast::insight
