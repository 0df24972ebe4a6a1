#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "membership/agreement.hpp"
#include "recovery/headcount.hpp"

namespace standfast::recovery {

/// The controller's side of one group: it runs until the first evidence stops it, and is broken
/// once it has its verdict.
class Group {
 public:
  Group() = default;
  Group(GroupId id, std::vector<Rank> members)
      : id_(id), members_(std::move(members)), present_(members_.begin(), members_.end()) {}

  // What it has to say is added to `out`.

  void attach(Rank rank, Effects& out);
  void subscribe(Rank rank, Effects& out);

  /// A member is out: lost, or gone of its own accord, and then with its `progress`.
  void depart(Rank rank, const std::string& account, bool clean, const wire::Progress* progress,
              Effects& out);
  /// Breaks it with nobody lost, for its messages too.
  void complain(const wire::Failure& cause, Effects& out);
  /// Before the group has stopped, it is from a rank that is about to exit, and is kept until then.
  void report(Rank rank, const wire::Progress& progress);

  /// The rank wants to know who has not begun a collective. The answer comes by `due`.
  void count_heads(Rank rank, Sequence sequence, Instant due, Effects& out);
  void hear(Rank rank, const wire::Presence& presence);
  void conclude_headcounts(Instant now, Effects& out);
  [[nodiscard]] bool counting() const { return !headcounts_.empty(); }

  /// A member whose report is `patience` late. The time counts from the first call after the stop.
  std::optional<Rank> overdue(Instant now, Duration patience);
  /// Gives the verdict if it is due and can be given, and says whether it did.
  bool decide(Effects& out);

  [[nodiscard]] const std::vector<Rank>& members() const { return members_; }
  [[nodiscard]] bool has(Rank rank) const { return present_.contains(rank); }
  [[nodiscard]] bool deserted() const { return present_.empty(); }
  /// Null while it runs.
  [[nodiscard]] const membership::Agreement* agreement() const {
    return agreement_ ? &*agreement_ : nullptr;
  }
  [[nodiscard]] const std::optional<wire::Verdict>& verdict() const { return verdict_; }

  SF_FIELDS(id_, members_, present_, attached_, subscribed_, departed_, silenced_, early_reports_,
            agreement_, stopped_at_, verdict_, headcounts_)

 private:
  void stop(Effects& out);

  GroupId id_{};
  std::vector<Rank> members_;
  std::set<Rank> present_;  ///< The members that have not departed.
  std::set<Rank> attached_;
  std::set<Rank> subscribed_;
  std::map<Rank, wire::Departed> departed_;
  std::optional<wire::Departed> silenced_;
  std::map<Rank, wire::Progress> early_reports_;
  std::optional<membership::Agreement> agreement_;
  std::optional<Instant> stopped_at_;
  std::optional<wire::Verdict> verdict_;
  std::map<Sequence, Headcount> headcounts_;  ///< Only while it runs.
};

}  // namespace standfast::recovery
