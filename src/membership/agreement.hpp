#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "wire/messages.hpp"

namespace standfast::membership {

/// Ends a group with one outcome for each of its collectives. The first evidence begins it; it
/// gathers how far each survivor got, and then gives the verdict.
class Agreement {
 public:
  Agreement() = default;
  /// `running` are the members that have attached, and so may have completed something.
  Agreement(GroupId group, std::set<Rank> running) : group_(group), awaited_(std::move(running)) {}

  /// `account` names the rank and says what became of it.
  void lose(Rank rank, std::string account, bool clean);
  void complain(const wire::Failure& complaint) { complaint_ = complaint_.value_or(complaint); }
  void report(Rank rank, const wire::Progress& progress);

  /// Those who have neither reported nor been lost.
  [[nodiscard]] const std::set<Rank>& awaited() const { return awaited_; }
  /// Whether nothing worse has happened than a member's leaving.
  [[nodiscard]] bool clean() const { return clean_ && !complaint_; }
  [[nodiscard]] wire::Failure cause() const;

  /// Once nobody is awaited.
  [[nodiscard]] wire::Verdict verdict() const;

  SF_FIELDS(group_, awaited_, reports_, lost_, clean_, complaint_)

 private:
  GroupId group_{};
  std::set<Rank> awaited_;
  std::map<Rank, wire::Progress> reports_;
  std::map<Rank, std::string> lost_;
  bool clean_ = true;
  std::optional<wire::Failure> complaint_;
};

}  // namespace standfast::membership
