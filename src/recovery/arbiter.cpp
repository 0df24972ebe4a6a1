#include "recovery/arbiter.hpp"

#include <algorithm>

namespace standfast::recovery {

using Seat = Seats::Seat;

void Arbiter::charge(Rank rank, const membership::Fault& fault) {
  const std::optional<std::string> reason = budget_.spend(rank, fault);
  if (!reason || hopeless_) return;
  job_.blamed = {ErrorKind::peer_failed, job_.view.name(rank) + " " + fault.cause, {rank}};
  exhausted_ = true;
  despair(*reason);
}

bool Arbiter::despair(const std::string& reason, bool fatal) {
  if (hopeless_ && (fatal_ || !fatal)) return false;
  hopeless_ = reason;
  fatal_ = fatal;
  return true;
}

void Arbiter::take_stock() {
  if (job_.seats.census().survivors == 0 && !job_.reserves.outlive_ranks())
    despair("no rank with a good copy of the state is left");
  if (job_.seats.census().uncharged == 0) return;
  for (const Rank rank : job_.seats.where(&Seat::uncharged)) {
    job_.seats.edit(rank)->charged = true;
    charge(rank, job_.seats[rank].fault.value());
  }
}

/// Whether a dump has been asked for, and need not wait for a repair.
bool Arbiter::leaving() const { return job_.wishes.has(Wish::dump) && !job_.reserves.recalled(); }

/// The ranks that have no process, or else those whose memory has been reported.
std::set<Rank> Arbiter::shaky() const {
  std::vector<Rank> ranks =
      job_.seats.where([](const Seat& seat) { return seat.lost() || seat.vacant; });
  if (ranks.empty()) ranks = job_.seats.where(&Seat::damaged);
  return {ranks.begin(), ranks.end()};
}

std::vector<Strategy> Arbiter::possible() const {
  const bool hope = !hopeless_ && !leaving();
  const bool mends = hope && !job_.seats.any(&Seat::stranded);
  const bool whole = job_.seats.where(&Seat::survivor) == job_.seats.where(&Seat::member);
  std::vector<Strategy> all;
  if (mends && whole) all.push_back(Strategy::retry);
  if (mends && job_.policy.replaces) all.push_back(Strategy::replace);
  if (mends && !job_.against_shrinking(shaky())) all.push_back(Strategy::shrink);
  if (hope && !mends && job_.policy.replaces && !job_.against_dumping())
    all.push_back(Strategy::restart);
  if (!fatal_ && !job_.against_dumping() && !job_.reserves.recalled())
    all.push_back(Strategy::dump);
  all.push_back(Strategy::exit);
  return all;
}

std::string Arbiter::reason() const {
  if (hopeless_) return *hopeless_;
  if (leaving()) return job_.wishes.reason();
  if (advised_) return "the orchestrator chose to end the job";
  if (job_.seats.any(&Seat::stranded) && job_.policy.replaces)
    return "a collective between two steps failed, and a restart needs --checkpoint-dir";
  return "only `standfast run` can start a replacement";
}

/// A job that can shrink does not wait for a host.
Choice Arbiter::built_in() const {
  const Strategy first = possible().front();
  const std::vector<Rank> vacant = job_.seats.where(&Seat::vacant);
  if (first == Strategy::replace && !job_.against_shrinking({vacant.begin(), vacant.end()}))
    return {0, Strategy::shrink, vacant};
  return {0, first};
}

std::optional<Strategy> Arbiter::choose() {
  take_stock();
  advised_ = counsel_.wanted() && !leaving();
  if (advised_ && job_.seats.census().on_their_way > 0) return std::nullopt;
  const std::optional<Choice> choice =
      advised_ ? counsel_.consult(job_.now, {0, job_.view.id, job_.frontier, {}, possible()},
                                  job_.seats.where(&Seat::member), job_.effects)
               : built_in();
  if (!choice) return std::nullopt;
  if (!choice->strategy) {
    job_.end_loop("the orchestrator " + choice->reason);
    return std::nullopt;
  }
  if (!job_.planned) job_.effects.emplace_back(Chosen{*choice->strategy, advised_});
  follow(*choice);
  return job_.protecting() ? choice->strategy : std::nullopt;
}

void Arbiter::follow(const Choice& choice) {
  for (const Rank rank : choice.faulty) {
    const Seats::Edit seat = job_.seats.edit(rank);
    seat->damaged = seat->spoiled = true;
  }
  if (choice.strategy == Strategy::exit) job_.end_loop(reason());
  if (choice.strategy > Strategy::shrink) return;

  if (choice.strategy == Strategy::shrink) {
    std::set<Rank> ranks = advised_ || choice.faulty.empty() ? shaky() : std::set<Rank>();
    ranks.insert(choice.faulty.begin(), choice.faulty.end());
    if (const std::optional<std::string> objection = job_.against_shrinking(ranks)) {
      job_.end_loop("the orchestrator chose to shrink, but " + *objection);
      return;
    }
    job_.shrink(ranks);
  }
  if (advised_ && choice.strategy == Strategy::replace) {
    for (const Rank rank : job_.seats.where(&Seat::damaged))
      job_.seats.retire(rank, "was given up by the orchestrator");
  }
  for (const Rank rank : job_.seats.where(&Seat::lost)) job_.seats.replace(rank, job_.deadline());
}

}  // namespace standfast::recovery
