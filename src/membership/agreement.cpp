#include "membership/agreement.hpp"

#include <algorithm>
#include <utility>

#include "base/check.hpp"

namespace standfast::membership {

void Agreement::lose(Rank rank, std::string account, bool clean) {
  awaited_.erase(rank);
  clean_ = clean_ && clean;
  // One who leaves cleanly after the group has broken did not break it.
  const bool first = lost_.empty() && !complaint_;
  if (first || !clean) lost_.emplace(rank, std::move(account));
}

void Agreement::report(Rank rank, const wire::Progress& progress) {
  awaited_.erase(rank);
  reports_.emplace(rank, progress);
}

wire::Verdict Agreement::verdict() const {
  SF_CHECK(awaited_.empty());
  wire::Verdict verdict{group_, Sequence{0}, std::nullopt, cause()};
  if (reports_.empty()) return verdict;

  // What all survivors hold succeeds, since a lost rank may have seen it confirmed. So does what
  // any of them has completed: the others are at most one behind, and are given its outcome.
  verdict.cut = reports_.begin()->second.held;
  for (const auto& [rank, progress] : reports_) verdict.cut = std::min(verdict.cut, progress.held);
  for (const auto& [rank, progress] : reports_) {
    if (progress.completed > verdict.cut) {
      verdict.cut = progress.completed;
      verdict.last = progress.last;
    }
  }
  return verdict;
}

wire::Failure Agreement::cause() const {
  if (lost_.empty() && complaint_) return *complaint_;
  wire::Failure failure{ErrorKind::peer_failed, "", {}};
  for (const auto& [rank, account] : lost_) {
    failure.text += (failure.text.empty() ? "" : "; ") + account;
    failure.culprits.push_back(rank);
  }
  return failure;
}

}  // namespace standfast::membership
