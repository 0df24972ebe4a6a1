#pragma once

#include <deque>
#include <functional>
#include <map>

#include "os/event_loop.hpp"
#include "os/fd.hpp"
#include "recovery/events.hpp"

namespace standfast::agent {

/// Carries out commands with nothing but a rank's vault. They take as long as the disk does, so
/// each has a thread, and those for one rank run in order. The agent's thread owns it.
class Executor {
 public:
  using Answer = std::function<void(const recovery::Executed&)>;

  Executor(wire::Routine routine, os::EventLoop& loop, Answer answer)
      : routine_(std::move(routine)), loop_(loop), answer_(std::move(answer)) {}

  /// The `vault` stays open for as long as this exists.
  void execute(Rank rank, const os::Fd& vault, const wire::Command& command);

 private:
  struct Desk {
    const os::Fd* vault = nullptr;
    std::deque<wire::Command> commands;  ///< The first is running.
    Bytes written;                       ///< The last command that succeeded in writing, encoded.
  };

  void start(Rank rank);
  void finish(Rank rank, const wire::Done& done);

  wire::Routine routine_;
  os::EventLoop& loop_;
  Answer answer_;
  std::map<Rank, Desk> desks_;
};

}  // namespace standfast::agent
