#pragma once

#include <future>
#include <memory>
#include <string_view>
#include <thread>

#include "base/time.hpp"
#include "os/lifeline.hpp"

namespace standfast::rank {

/// The thread that holds the lifeline and beats on it. It takes no lock and runs no user code, so
/// only a frozen process falls silent. It ends the process if the agent does.
class Heartbeat {
 public:
  /// Returns once the lifeline is held.
  Heartbeat(std::shared_ptr<os::Lifeline> lifeline, Duration timeout);
  Heartbeat(const Heartbeat&) = delete;
  Heartbeat& operator=(const Heartbeat&) = delete;
  Heartbeat(Heartbeat&&) = delete;
  Heartbeat& operator=(Heartbeat&&) = delete;
  ~Heartbeat();

 private:
  void beat(Duration timeout);

  std::shared_ptr<os::Lifeline> lifeline_;
  std::promise<void> holding_;
  std::promise<void> stop_;
  std::thread thread_;
};

/// Nothing watches over a rank without its agent, so it must not go on.
[[noreturn]] void end_orphaned(std::string_view reason);

}  // namespace standfast::rank
