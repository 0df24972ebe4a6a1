#pragma once

#include <set>
#include <span>

#include "recovery/events.hpp"

namespace standfast::recovery {

/// Finds out who has not begun one collective, for ranks that hear only from their neighbours.
class Headcount {
 public:
  Headcount() = default;
  /// Members that are not `attached` are absent, and so are those that have not answered by `due`.
  Headcount(wire::Muster muster, std::span<const Rank> members, const std::set<Rank>& attached,
            Instant due, Effects& out)
      : muster_(muster), absent_(members.begin(), members.end()), awaited_(attached), due_(due) {
    for (const Rank rank : attached) out.emplace_back(Send{rank, muster});
  }

  void add_asker(Rank rank) { askers_.insert(rank); }
  void hear(Rank rank, bool begun) {
    awaited_.erase(rank);
    if (begun) absent_.erase(rank);
  }

  /// Answers the askers if it is over, and says whether it is.
  bool conclude(Instant now, Effects& out) const {
    if (!awaited_.empty() && now < due_) return false;
    const wire::Absentees answer{muster_.group, muster_.sequence, {absent_.begin(), absent_.end()}};
    for (const Rank rank : askers_) out.emplace_back(Send{rank, answer});
    return true;
  }

  SF_FIELDS(muster_, askers_, absent_, awaited_, due_)

 private:
  wire::Muster muster_;
  std::set<Rank> askers_;
  std::set<Rank> absent_;
  std::set<Rank> awaited_;
  Instant due_;
};

}  // namespace standfast::recovery
