#include "recovery/groups.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/overloaded.hpp"
#include "base/text.hpp"
#include "recovery/shards.hpp"

namespace standfast::recovery {
namespace {

constexpr std::size_t kAbsenteesShown = 8;
constexpr Duration kWarningInterval = std::chrono::seconds(30);

bool are_ranks(std::span<const Rank> ranks, std::size_t size) {
  const std::set<Rank> distinct(ranks.begin(), ranks.end());
  return !ranks.empty() && distinct.size() == ranks.size() && number(*distinct.begin()) >= 0 &&
         index_of(*distinct.rbegin()) < size;
}

}  // namespace

Groups::Groups(const membership::View& view, Effects& effects) : view_(view), effects_(effects) {
  create(all_ranks(view_.holders.size()));
}

void Groups::renew(std::vector<Rank> members) {
  for (const auto& [id, group] : groups_) effects_.emplace_back(Dissolve{id});
  groups_.clear();
  by_key_.clear();
  lost_.clear();
  create(std::move(members));
  for (const Rank rank : world().members()) world().attach(rank, effects_);
}

GroupId Groups::create(std::vector<Rank> members) {
  last_id_ = next_id();
  Group& group = groups_.emplace(last_id_, Group(last_id_, std::move(members))).first->second;
  for (const auto& [rank, loss] : lost_)
    group.depart(rank, loss.account, loss.clean, nullptr, effects_);
  return last_id_;
}

Group* Groups::find(GroupId id, Rank member) {
  const auto found = groups_.find(id);
  return found != groups_.end() && found->second.has(member) ? &found->second : nullptr;
}

bool Groups::all_broken() const {
  return std::ranges::all_of(groups_,
                             [](const auto& entry) { return entry.second.verdict().has_value(); });
}

bool Groups::deciding() const {
  return std::ranges::any_of(groups_, [](const auto& entry) {
    const Group& group = entry.second;
    return group.counting() || (group.agreement() != nullptr && !group.verdict());
  });
}

void Groups::hear(Instant now, Duration patience, const Heard& heard) {
  const Rank rank = heard.rank;
  std::visit(Overloaded{[&](const wire::Attach& request) { attach(rank, request); },
                        [&](const wire::Subscribe& request) { subscribe(rank, request); },
                        [&](const wire::Late& late) { hear_late(now, heard, late); },
                        [&](const wire::Missing& missing) {
                          if (Group* group = find(missing.group, rank))
                            group->count_heads(rank, missing.sequence, now + patience, effects_);
                        },
                        [&](const wire::Presence& presence) {
                          if (Group* group = find(presence.group, rank))
                            group->hear(rank, presence);
                        },
                        [&](const wire::Abort& abort) {
                          Group* group = find(abort.group, rank);
                          if (group != nullptr)
                            group->complain(
                                {ErrorKind::aborted, view_.name(rank) + " " + abort.deed, {rank}},
                                effects_);
                        },
                        [&](const wire::Report& report) {
                          if (Group* group = find(report.progress.group, rank))
                            group->report(rank, report.progress);
                        },
                        [&](const wire::Detach& detach) {
                          Group* group = find(detach.progress.group, rank);
                          if (group == nullptr) return;
                          const bool clean = detach.failure.empty();
                          group->depart(
                              rank,
                              view_.name(rank) + " " + (clean ? "left the group" : detach.failure),
                              clean, &detach.progress, effects_);
                        },
                        [](const auto&) {}},
             heard.message);
}

void Groups::attach(Rank rank, const wire::Attach& request) {
  if (!by_key_.contains(request.key) && are_ranks(request.members, view_.holders.size())) {
    std::vector<Rank> members = only(request.members, world().members());
    const Group* parent = find(request.parent, rank);
    const auto gone = [&](Rank member) {
      return lost_.contains(member) || (parent != nullptr && !parent->has(member));
    };
    if (request.survivors_only) std::erase_if(members, gone);
    by_key_.emplace(request.key, create(std::move(members)));
  }
  const auto known = by_key_.find(request.key);
  Group* group = known != by_key_.end() ? find(known->second, rank) : nullptr;
  if (group == nullptr) {
    const wire::Failure failure{
        ErrorKind::excluded, view_.name(rank) + " is no member of the group", {rank}};
    effects_.emplace_back(Send{rank, wire::Granted{.id = request.id, .failure = failure}});
    return;
  }
  const bool stopped = group->agreement() != nullptr;
  effects_.emplace_back(
      Grant{rank, {request.id, known->second, group->members(), {}, stopped}, false});
  group->attach(rank, effects_);
}

void Groups::subscribe(Rank rank, const wire::Subscribe& request) {
  Group* group = find(request.group, rank);
  if (group == nullptr) {
    const wire::Failure failure{ErrorKind::aborted, "the group did not outlive a repair", {}};
    effects_.emplace_back(Send{rank, wire::Granted{.id = request.id, .failure = failure}});
    return;
  }
  effects_.emplace_back(Grant{rank, {request.id, request.group, group->members(), {}}, true});
  group->subscribe(rank, effects_);
}

void Groups::hear_late(Instant now, const Heard& heard, const wire::Late& late) {
  Group* group = find(late.group, heard.rank);
  if (group == nullptr || !are_ranks(late.absent, view_.holders.size())) return;
  std::string text;
  for (std::size_t index = 0; index < std::min(late.absent.size(), kAbsenteesShown); ++index) {
    text += fmt::format("{}{} did not arrive within {}", index == 0 ? "" : "; ",
                        view_.name(late.absent[index]), name_duration(late.waited));
    if (index < heard.activities.size()) text += ", and " + heard.activities[index];
  }
  if (late.absent.size() > kAbsenteesShown)
    text += "; nor did " + name_ranks(std::span(late.absent).subspan(kAbsenteesShown));

  const wire::Failure cause{ErrorKind::timeout, text, late.absent};
  if (late.need == wire::Late::Need::verdict) {
    group->complain(cause, effects_);
  } else if (late.need == wire::Late::Need::account) {
    effects_.emplace_back(Send{heard.rank, wire::Overdue{late.group, late.id, cause}});
  } else {
    std::erase_if(warned_,
                  [&](const auto& entry) { return now - entry.second >= kWarningInterval; });
    if (warned_.emplace(late.absent, now).second)
      effects_.emplace_back(Warn{late.operation + " is still waiting: " + text});
  }
}

void Groups::lose(Rank rank, const membership::Fault& fault,
                  std::span<const wire::Progress> progress) {
  const Loss& loss =
      lost_[rank] = {view_.name(rank) + " " + fault.cause, fault.loss == membership::Loss::left};
  for (auto& [id, group] : groups_) {
    const auto own = std::ranges::find(progress, id, &wire::Progress::group);
    group.depart(rank, loss.account, loss.clean, own != progress.end() ? &*own : nullptr, effects_);
  }
}

void Groups::excuse_stopped() {
  for (const auto& [id, group] : groups_) {
    if (group.agreement() != nullptr) excused_.insert(id);
  }
}

void Groups::spread() {
  const auto troubled = std::ranges::find_if(groups_, [&](const auto& entry) {
    const membership::Agreement* agreement = entry.second.agreement();
    return agreement != nullptr &&
           (&entry.second == &world() || (!agreement->clean() && !excused_.contains(entry.first)));
  });
  if (troubled == groups_.end()) return;
  const wire::Failure cause = troubled->second.agreement()->cause();
  for (auto& [id, group] : groups_) group.complain(cause, effects_);
}

void Groups::conclude_headcounts(Instant now) {
  for (auto& [id, group] : groups_) group.conclude_headcounts(now, effects_);
}

std::optional<Rank> Groups::overdue(Instant now, Duration patience) {
  for (auto& [id, group] : groups_) {
    if (const std::optional<Rank> rank = group.overdue(now, patience)) return rank;
  }
  return std::nullopt;
}

bool Groups::decide() {
  const bool was_open = !world().verdict();
  for (auto& [id, group] : groups_) {
    if (!group.decide(effects_)) continue;
    effects_.emplace_back(Decided{view_.id, *group.verdict(), group.agreement()->clean()});
  }
  const Group* const kept = &world();
  std::erase_if(groups_, [&](const auto& entry) {
    if (&entry.second == kept || !entry.second.deserted()) return false;
    effects_.emplace_back(Dissolve{entry.first});
    std::erase_if(by_key_, [&](const auto& key) { return key.second == entry.first; });
    return true;
  });
  return was_open && world().verdict();
}

}  // namespace standfast::recovery
