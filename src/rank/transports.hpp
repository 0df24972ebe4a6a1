#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "rank/link.hpp"
#include "transport/board.hpp"
#include "transport/mail.hpp"

namespace standfast::rank {

class Links;

/// Chooses how a rank reaches each member of its groups: through shared memory on its own host, and
/// otherwise through links. The layout belongs to the thread that reads from the agent.
class Transports {
 public:
  /// Throws if a thread cannot be started.
  static Result<std::unique_ptr<Transports>> open(const wire::Welcome& welcome, os::Fd listener,
                                                  std::shared_ptr<Link> agent);
  Transports(const wire::Welcome& welcome, std::unique_ptr<Links> links);
  Transports(const Transports&) = delete;
  Transports& operator=(const Transports&) = delete;
  Transports(Transports&&) = delete;
  Transports& operator=(Transports&&) = delete;
  ~Transports();

  // On that thread. `members` are world ranks, and `file` is the memory for those on this host:

  Result<transport::Board> board(GroupId group, std::span<const Rank> members, const os::Fd& file);
  Result<transport::Mail> mail(GroupId group, std::span<const Rank> members, os::Fd file);
  /// Before anyone else acts on a message from the agent.
  void prepare_for(const wire::ToRank& message);
  /// Once the group's messages have been told of it.
  void note(const wire::Departed& departure);

  // On any thread:

  [[nodiscard]] bool linked() const { return links_ != nullptr; }
  /// Waits until the messages that this rank has sent, in the group or in all, have reached every
  /// peer that is still there. Collectives need no such wait: a rank that leaves says how far it
  /// got, and the verdict hands the outcome to those behind. If `interrupted`, which may be empty,
  /// says so, those messages are given up.
  void linger(std::optional<GroupId> group, Duration limit,
              const std::function<bool()>& interrupted);
  /// This rank has left the group.
  void retire(GroupId group);
  /// This rank has left the job, and its port may go to a replacement.
  void close();

 private:
  class Conduit;

  /// Null if the members all share memory.
  Result<std::shared_ptr<Conduit>> conduit(GroupId group, std::span<const Rank> members);

  const Rank rank_;
  const bool everywhere_;
  wire::Layout layout_;
  std::optional<GroupId> world_;        ///< A replacement has none until its repair.
  const std::unique_ptr<Links> links_;  ///< Null if the job can have none.
};

}  // namespace standfast::rank
