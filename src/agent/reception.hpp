#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/door.hpp"
#include "launch/lookout.hpp"
#include "os/process.hpp"

namespace standfast::agent {

/// Finds, receives and sees off the processes that another launcher has started for this host's
/// ranks. They exist before the job does, so it keeps them waiting until the crew takes them. The
/// agent's thread owns it.
class Reception {
 public:
  /// What is known of one rank's process.
  struct Guest {
    os::ProcessHandle process;     ///< The launcher's child, until some process has called.
    std::optional<Caller> caller;  ///< Until it is taken.
    bool called = false;
    bool gone = false;
    std::optional<os::Exit> exit;  ///< Its parent may have been quicker to take it.
    os::Fd voice;
  };

  struct Listener {
    std::function<void()> changed;  ///< Some guest has. It is called from the event loop.
    std::function<void(const Error&)> failed;
  };

  Reception(os::Fd socket, const std::vector<Rank>& ranks, launch::Lookout lookout,
            os::EventLoop& loop, Listener listener);
  Reception(const Reception&) = delete;
  Reception& operator=(const Reception&) = delete;
  Reception(Reception&&) = delete;
  Reception& operator=(Reception&&) = delete;
  ~Reception();

  /// Call it every beat, with the time since the agent's start.
  void check(Instant now);
  Guest& guest(Rank rank) { return guests_.at(rank); }
  [[nodiscard]] bool deserted() const;
  /// To those who are still waiting.
  void refuse_all(const std::string& reason);

 private:
  void receive(Caller caller);
  void look_for_absentees(Instant now);
  void watch(Guest& guest, int pid);
  void unwatch(const Guest& guest);
  void see_off(Guest& guest);
  void review_soon();
  void review();

  launch::Lookout lookout_;
  os::EventLoop& loop_;
  Listener listener_;
  std::map<Rank, Guest> guests_;
  std::optional<Door> door_;  ///< While a rank is awaited.
  bool reviewing_ = false;
};

}  // namespace standfast::agent
