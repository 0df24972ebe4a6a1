#include "insight/picture.hpp"

#include <algorithm>
#include <array>

#include "recovery/ledger.hpp"

namespace standfast::insight {
namespace {

Phase phase_of(const recovery::Controller& controller) {
  if (!controller.protecting()) return controller.running() ? Phase::running : Phase::broken;
  if (!controller.running()) return Phase::repairing;
  return controller.paused() ? Phase::paused : Phase::looping;
}

/// For as long as its host says nothing else.
RankSight from_ledger(const recovery::Ledger& ledger, Rank rank) {
  const recovery::Berthing& seat = ledger.placement().seat(rank);
  if (seat.absent) return {.rank = rank, .state = State::absent, .activity = "is absent"};
  if (seat.vacant()) return {.rank = rank, .state = State::gone, .activity = "waits for a host"};
  if (seat.removed) return {.rank = rank, .state = State::gone, .activity = "is gone"};
  const membership::Holder& holder = ledger.controller().view().holders[index_of(rank)];
  return {.rank = rank,
          .host = holder.host,
          .pid = holder.pid,
          .activity = "is on a host that does not answer"};
}

}  // namespace

std::string_view name_of(Phase phase) {
  constexpr std::array kNames{"running", "looping", "paused", "repairing", "broken"};
  return kNames[number(phase) < kNames.size() ? number(phase) : 0];
}

std::string_view name_of(Role role) {
  constexpr std::array kNames{"working", "standby", "leaving"};
  return kNames[number(role) < kNames.size() ? number(role) : 0];
}

bool Picture::is_sound() const {
  const auto is_known = [&](Rank rank) { return index_of(rank) < ranks.size(); };
  const auto are_known = [&](const auto& some) { return std::ranges::all_of(some, is_known); };
  return are_known(account.roots) && std::ranges::all_of(account.cycles, are_known) &&
         std::ranges::all_of(stragglers, is_known, &Straggler::rank);
}

Picture compose(const recovery::Ledger& ledger, std::optional<HostId> controller,
                std::span<const HostSight> sights, std::span<const HostId> asked) {
  Picture picture{.id = ledger.terms().job_id,
                  .phase = phase_of(ledger.controller()),
                  .view = ledger.controller().view().id,
                  .chronicle = ledger.chronicle()};
  for (const Rank rank : all_ranks(ledger.layout().sites.size()))
    picture.ranks.push_back(from_ledger(ledger, rank));

  Groups groups;
  for (const membership::Applicant& host : ledger.placement().hosts()) {
    const HostId id = host.host.id;
    HostFacts& facts =
        picture.hosts.emplace_back(HostFacts{.name = host.host.name,
                                             .agent = host.pid,
                                             .controller = id == controller,
                                             .ranks = ledger.placement().ranks_on(id)});
    if (facts.ranks.empty()) facts.role = Role::standby;
    if (!ledger.placement().usable(id)) facts.role = Role::leaving;

    if (!asked.empty() && std::ranges::count(asked, id) == 0) {
      for (const Rank rank : facts.ranks) {
        RankSight& unseen = picture.ranks[index_of(rank)];
        if (unseen.state != State::unknown) continue;
        unseen.state = State::unasked;
        unseen.activity = "was not asked, since the controller has not answered";
      }
    }
    const auto sight = std::ranges::find(sights, id, &HostSight::host);
    if (sight == sights.end()) continue;
    facts.answered = true;
    facts.spares = sight->spares;
    groups.insert(sight->groups.begin(), sight->groups.end());
    if (sight->yield.elapsed > picture.yield.elapsed) picture.yield = sight->yield;
    for (const RankSight& rank : sight->ranks) {
      if (index_of(rank.rank) >= picture.ranks.size()) continue;
      picture.ranks[index_of(rank.rank)] = rank;
      picture.step = std::max(picture.step, rank.step);
    }
  }
  picture.account = trace(picture.ranks, groups);
  // They have served, and can be long.
  for (RankSight& rank : picture.ranks) {
    rank.pending.clear();
    rank.begun.clear();
    rank.ended.clear();
  }
  return picture;
}

}  // namespace standfast::insight
