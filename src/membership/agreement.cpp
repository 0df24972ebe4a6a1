#include "membership/agreement.hpp"

#include <algorithm>
#include <utility>

#include "base/check.hpp"
#include "base/text.hpp"

namespace standfast::membership {

Agreement::Agreement(View view, std::set<Rank> running)
    : view_(std::move(view)), awaited_(std::move(running)) {}

void Agreement::lose(Rank rank, const Fault& fault) {
  awaited_.erase(rank);
  // One who leaves cleanly after the view has broken did not break it.
  const bool first = lost_.empty() && !complaint_;
  if (first || fault.loss != Loss::left) lost_.emplace(rank, fault);
}

void Agreement::complain(Rank rank, const wire::Complaint& complaint) {
  if (complaint_) return;
  if (complaint.absent.empty()) {
    complaint_ = {ErrorKind::aborted, view_.name(rank) + " was interrupted", {rank}};
    return;
  }
  std::string names;
  for (const Rank late : complaint.absent) names += (names.empty() ? "" : ", ") + view_.name(late);
  complaint_ = {ErrorKind::timeout,
                names + " did not arrive within " + name_duration(complaint.waited),
                complaint.absent};
}

void Agreement::report(Rank rank, const wire::Progress& progress) {
  if (progress.view == view_.id && awaited_.erase(rank) == 1) reports_.emplace(rank, progress);
}

wire::Verdict Agreement::verdict() const {
  SF_CHECK(awaited_.empty());
  wire::Verdict verdict{view_.id, Sequence{0}, std::nullopt, cause()};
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
  for (const auto& [rank, fault] : lost_) {
    failure.text += (failure.text.empty() ? "" : "; ") + view_.name(rank) + " " + fault.cause;
    failure.culprits.push_back(rank);
  }
  return failure;
}

}  // namespace standfast::membership
