#pragma once

#include <functional>
#include <optional>
#include <set>

#include "agent/journal.hpp"
#include "membership/applicant.hpp"
#include "os/event_loop.hpp"
#include "state/archive.hpp"

namespace standfast::agent {

/// Uses the archive of set-up records without making the agent wait for the disk. It does nothing
/// in a job that has no checkpoints, or can have no other host. The agent's thread owns it.
class Archivist {
 public:
  Archivist(const membership::Terms& terms, os::EventLoop& loop, Journal& journal);

  /// Once for each rank.
  void keep(Rank rank, const os::Fd& vault);
  /// `done` is called from the event loop, even after a failure: the program may have no use for
  /// its record.
  void fetch(Rank rank, const os::Fd& vault, std::function<void()> done);
  /// Waits a moment at most.
  void discard() const;

 private:
  /// A failure is a warning.
  void run(const os::Fd& vault, std::function<Status(state::Vault&)> work,
           std::function<void()> done);

  std::optional<state::Archive> archive_;
  os::EventLoop& loop_;
  Journal& journal_;
  std::set<Rank> kept_;
};

}  // namespace standfast::agent
