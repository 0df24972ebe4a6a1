#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "channel/peer.hpp"
#include "transport/board.hpp"
#include "transport/mail.hpp"

namespace standfast::rank {

/// A rank's copy of all that one remote member of a group writes for it.
struct Copy {
  transport::Panel panel;
  transport::Lanes lanes;
};

/// The head of a data frame. The rest goes into the receiver's copy of the sender.
struct Patch {
  GroupId group{};
  std::uint64_t offset = 0;  ///< In a Copy.
};

/// A rank's copies, for all its groups. A frame goes into place when it arrives, whether or not the
/// rank has its group or its mail yet. Its owner lets one thread in at a time.
class Copies {
 public:
  /// The copy of one holder of a rank. Frames from the rank's earlier holders never reach it.
  Result<std::shared_ptr<Copy>> of(GroupId group, channel::PeerId peer);
  /// The bell to ring when the group's lanes have news.
  void announce_at(GroupId group, std::shared_ptr<os::Doorbell> desk);

  /// Puts a frame in place and rings for it, or drops it if it is stale. After an error, nothing
  /// more from that peer can be trusted.
  Status apply(channel::PeerId peer, std::span<const std::byte> frame);

  /// Where so many bytes after this head belong. Null if `apply` must see the frame whole.
  std::shared_ptr<std::byte> place(channel::PeerId peer, std::span<const std::byte> head,
                                   std::size_t bytes);

  /// Frames for the group are stale from now on.
  void retire(GroupId group);
  void retire_before(GroupId first);

 private:
  /// Groups that peers have begun to use before this rank, and its own. Past it, the oldest of the
  /// former is retired, and would time out here.
  static constexpr std::size_t kKnownGroups = 4 * limits::kGroups;
  /// Past it the oldest is forgotten, and a frame for it is kept like an early one.
  static constexpr std::size_t kRetiredGroups = 16 * limits::kGroups;

  struct Group {
    std::map<channel::PeerId, std::shared_ptr<Copy>> copies;
    std::shared_ptr<os::Doorbell> desk;
    bool used = false;  ///< By this rank.
  };

  static Result<std::shared_ptr<Copy>> find_or_make(Group& group, channel::PeerId peer);
  void make_room();

  std::map<GroupId, Group> groups_;
  GroupId first_{};
  std::set<GroupId> retired_;
};

}  // namespace standfast::rank
