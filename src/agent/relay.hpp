#pragma once

#include <condition_variable>
#include <list>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

#include "os/fd.hpp"

namespace standfast::agent {

/// Passes on the processes' output in whole lines, on a thread of its own, so that a slow reader of
/// that output holds up the writers and never the agent. The agent's thread makes all calls.
class Relay {
 public:
  /// Standard output and error for a new process.
  struct Outlets {
    os::Fd out;
    os::Fd err;
  };

  Relay();
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;
  Relay(Relay&&) = delete;
  Relay& operator=(Relay&&) = delete;
  /// Waits until it is finished.
  ~Relay();

  Result<Outlets> open();

  /// Prints a line of the agent's own on standard error, after what the processes wrote before.
  void say(std::string_view text);

  /// Passes on all that has been written so far, and then nothing more. False if the reader has not
  /// taken it within `patience`; it may then be called again.
  bool finish(Duration patience);

 private:
  struct Stream {
    os::Fd source;
    int sink = 0;
    std::string partial{};
  };

  void work();
  void wake();
  static bool pass_on(Stream& stream);
  static void end_line(Stream& stream);

  os::Fd wakeup_;
  std::mutex mutex_;  ///< Guards the four members below.
  std::list<Stream> opened_;
  std::string remarks_;
  bool ending_ = false;
  bool finished_ = false;
  std::condition_variable progress_;
  std::thread thread_;
};

}  // namespace standfast::agent
