#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "recovery/group.hpp"

namespace standfast::recovery {

/// The groups of the present view, the world first. Evidence against a rank reaches those that
/// contain it, and no others.
class Groups {
 public:
  Groups(const membership::View& view, Effects& effects);

  /// For the next view: there is only a new world, to which all its `members` are attached. Other
  /// ranks are left out of every group.
  void renew(std::vector<Rank> members);

  [[nodiscard]] GroupId next_id() const { return successor(last_id_); }
  [[nodiscard]] Group& world() { return groups_.begin()->second; }
  [[nodiscard]] const Group& world() const { return groups_.begin()->second; }
  /// None if there is no such group any more.
  [[nodiscard]] std::vector<Rank> members_of(GroupId id) const {
    const auto found = groups_.find(id);
    return found != groups_.end() ? found->second.members() : std::vector<Rank>();
  }
  [[nodiscard]] bool all_broken() const;
  /// Whether some group is counting heads, or has been stopped and has no verdict yet.
  [[nodiscard]] bool deciding() const;

  /// Acts on the messages that concern a group, and ignores the rest. Members have `patience`
  /// to answer what that makes it ask.
  void hear(Instant now, Duration patience, const Heard& heard);
  /// The rank is out of the job, and has left its `progress` in some groups.
  void lose(Rank rank, const membership::Fault& fault, std::span<const wire::Progress> progress);

  /// What has stopped a subgroup by now was the program's to handle, and is never spread.
  void excuse_stopped();
  /// Makes a fault in any group, or the end of the world, break them all.
  void spread();
  void conclude_headcounts(Instant now);
  std::optional<Rank> overdue(Instant now, Duration patience);
  /// Gives every verdict that is due. True if the world's is among them.
  bool decide();

  SF_FIELDS(last_id_, groups_, by_key_, lost_, excused_, warned_)

 private:
  struct Loss {
    std::string account;
    bool clean = false;
    SF_FIELDS(account, clean)
  };

  GroupId create(std::vector<Rank> members);
  Group* find(GroupId id, Rank member);
  void attach(Rank rank, const wire::Attach& request);
  void subscribe(Rank rank, const wire::Subscribe& request);
  void hear_late(Instant now, const Heard& heard, const wire::Late& late);

  const membership::View& view_;
  Effects& effects_;
  GroupId last_id_{};
  std::map<GroupId, Group> groups_;
  std::map<std::uint64_t, GroupId> by_key_;
  std::map<Rank, Loss> lost_;
  std::set<GroupId> excused_;
  std::map<std::vector<Rank>, Instant> warned_;  ///< When these ranks were last said to be absent.
};

}  // namespace standfast::recovery
