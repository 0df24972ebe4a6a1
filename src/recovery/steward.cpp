#include "recovery/steward.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

namespace standfast::recovery {
namespace {

using Seat = Seats::Seat;

/// Those that need a new view, or end the job. One is made at each hold, the most urgent first.
constexpr std::array kChanges{Wish::dump, Wish::migrate, Wish::shrink, Wish::grow};

}  // namespace

void Steward::hear(const Wished& wished) {
  if (wished.wish == Wish::exit) {
    exit(wished.reason);
  } else if (const std::optional<std::string> reason = objection(wished)) {
    // A denial answers all of its kind, and those that are open must not be carried out unseen.
    job_.wishes.withdraw(wished.wish);
    job_.effects.emplace_back(Denied{wished.wish, *reason});
  } else {
    job_.wishes.add(wished);
  }
}

std::optional<std::string> Steward::objection(const Wished& wished) const {
  if (!job_.protecting()) return "the job is not in a protected loop";
  for (const Rank rank : wished.ranks) {
    if (index_of(rank) >= job_.seats.size())
      return fmt::format("the job has no rank {}", number(rank));
  }
  if (wished.wish == Wish::dump) return job_.against_dumping();
  if (wished.wish == Wish::shrink)
    return job_.against_shrinking({wished.ranks.begin(), wished.ranks.end()});
  if ((wished.wish == Wish::migrate || wished.wish == Wish::grow) && !job_.policy.replaces)
    return "only `standfast run` can start a replacement";
  return std::nullopt;
}

void Steward::exit(const std::string& reason) {
  job_.groups.world().complain({ErrorKind::aborted, reason, {}}, job_.effects);
  job_.groups.spread();
  job_.planned = true;
  job_.effects.emplace_back(Granted{Wish::exit});
  if (job_.loop == Situation::Loop::over)
    job_.effects.emplace_back(Unrepaired{{ErrorKind::aborted, reason, {}}, true});
  job_.end_loop(reason);
}

void Steward::hear(Rank rank, const wire::Done& done) {
  job_.seats.edit(rank)->kept = done.kept;
  if (!parking_ || !std::exchange(job_.seats.edit(rank)->asked, false) || done.failure.empty())
    return;
  parking_ = false;
  job_.seats.forget_questions();
  for (const Wish wish : {Wish::dump, Wish::migrate})
    job_.wishes.deny(wish, job_.view.name(rank) + " could not take a snapshot: " + done.failure);
}

void Steward::attend() {
  if (job_.wishes.hold() && !std::exchange(asked_, true)) {
    for (const Rank rank : job_.seats.where(&Seat::member)) {
      if (!job_.seats[rank].ready) job_.effects.emplace_back(Send{rank, wire::Hold{}});
    }
  }
  if (job_.seats.census().awaited > 0) {
    if (job_.wishes.has(Wish::proceed)) job_.wishes.grant(Wish::proceed, job_.held_at());
    return;
  }
  job_.reserves.note_repaired();
  for (const Wish wish : kChanges) {
    if (job_.wishes.has(wish) && (!park(wish) || change(wish))) return;
  }
  job_.wishes.grant(Wish::pause, job_.held_at());
  if (!job_.wishes.paused()) proceed();
}

/// Whether the state can be had without those who are to leave. If not, it will be.
bool Steward::park(Wish wish) {
  const std::vector<Rank> members = job_.seats.where(&Seat::member);
  std::vector<Rank> staying = members;
  if (wish == Wish::migrate)
    std::erase_if(staying, [&](Rank rank) { return job_.wishes.ranks(wish).contains(rank); });
  if (!job_.reserves.snapshots() && !staying.empty() && cover(job_.reserves.sets(), staying))
    return true;
  if (std::exchange(parking_, true)) {
    job_.reserves.note_parked(job_.seats.holdings());
    return true;
  }
  for (const Rank rank : members)
    job_.seats.ask(rank, {job_.view.id, wire::Task::park}, false, job_.deadline());
  return false;
}

/// Stops the world for it, unless it has become impossible.
bool Steward::change(Wish wish) {
  std::set<Rank> ranks = job_.wishes.ranks(wish);
  std::optional<std::string> reason;
  if (wish == Wish::shrink) reason = job_.against_shrinking(ranks);
  if (wish == Wish::grow) ranks = whole_replicas(ranks);
  if (wish == Wish::grow && ranks.empty()) reason = "there is no whole replica to take back";
  if (reason) {
    job_.wishes.deny(wish, *reason);
    return false;
  }

  job_.planned = true;
  job_.groups.world().complain({ErrorKind::peer_failed, "the job was held", {}}, job_.effects);
  if (wish == Wish::dump) return true;
  job_.wishes.enact(wish);
  if (wish == Wish::shrink) job_.shrink(ranks);
  if (wish == Wish::grow) job_.reserves.note_resize();
  for (const Rank rank : ranks) {
    if (wish == Wish::migrate) job_.seats.retire(rank, "was moved");
    if (wish == Wish::grow) job_.seats.recall(rank);
  }
  return true;
}

/// Of those that are absent.
std::set<Rank> Steward::whole_replicas(const std::set<Rank>& ranks) const {
  const std::vector<Shards> sets = job_.reserves.sets();
  std::set<Rank> whole;
  for (const Rank rank : ranks) {
    if (job_.seats[rank].absent && std::ranges::includes(ranks, replicas_of(sets, {rank})))
      whole.insert(rank);
  }
  return whole;
}

void Steward::proceed() {
  job_.wishes.grant(Wish::proceed, job_.held_at());
  for (const Rank rank : job_.seats.where(&Seat::member))
    job_.effects.emplace_back(Send{rank, wire::Command{job_.view.id, wire::Task::proceed}});
  job_.seats.resume();
  job_.reserves.note_going_on();
  interrupt();
}

}  // namespace standfast::recovery
