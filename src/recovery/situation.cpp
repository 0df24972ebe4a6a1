#include "recovery/situation.hpp"

#include <fmt/core.h>

namespace standfast::recovery {

using Seat = Seats::Seat;

Step Situation::held_at() const {
  const std::vector<Rank> ready = seats.where(&Seat::ready);
  return ready.empty() ? frontier : seats[ready.front()].ready.value().step.value_or(frontier);
}

std::optional<std::string> Situation::against_shrinking(const std::set<Rank>& ranks) const {
  if (!policy.min_ranks) return "the job shrinks only with --min-ranks";
  if (reserves.snapshots()) return "a job in snapshot mode cannot shrink";
  const std::vector<Shards> sets = reserves.sets();
  const std::set<Rank> dropped = replicas_of(sets, ranks);
  std::vector<Rank> rest = seats.where(&Seat::member);
  if (std::erase_if(rest, [&](Rank rank) { return dropped.contains(rank); }) == 0)
    return "there is no rank to drop";
  // Those who are dropped are ended at once, so none of them may have the last good copy.
  const std::vector<Rank> sound = only(rest, seats.where([&](const Seat& seat) {
    return reserves.recalled() || (seat.survivor() && !seat.damaged && !seat.spoiled);
  }));
  if (sound.empty() || !cover(sets, sound)) return "no whole replica would be left";
  if (rest.size() < *policy.min_ranks)
    return fmt::format("it would leave {}, and --min-ranks is {}", rest.size(), *policy.min_ranks);
  return std::nullopt;
}

void Situation::shrink(const std::set<Rank>& ranks) {
  for (const Rank rank : replicas_of(reserves.sets(), ranks)) seats.drop(rank);
  reserves.note_resize();
}

std::optional<std::string> Situation::against_dumping() const {
  if (!reserves.checkpoints()) return "the job has no --checkpoint-dir";
  if (!policy.dumps) return "the job has no agent";
  return std::nullopt;
}

void Situation::end_loop(const std::string& reason, bool resumable) {
  if (loop == Loop::over) return;
  loop = Loop::over;
  over_because = reason;
  wishes.deny_all(reason);
  if (!running()) effects.emplace_back(Unrepaired{refusal().failure, true, resumable});
  for (const Rank rank : seats.where([](const Seat& seat) { return !seat.fault; })) {
    if (seats[rank].fresh) {
      seats.dismiss(rank);
    } else if (seats[rank].ready) {
      effects.emplace_back(Send{rank, refusal()});
    }
  }
}

wire::Refusal Situation::refusal() const {
  if (planned || running()) return {{ErrorKind::aborted, over_because, {}}};
  const wire::Failure fault = blamed.value_or(wire::Failure{.text = "the loop was disturbed"});
  return {{fault.kind, fault.text + ", and there is no repair: " + over_because, fault.culprits}};
}

}  // namespace standfast::recovery
