#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "agent/relay.hpp"
#include "os/event_loop.hpp"
#include "os/lines.hpp"
#include "os/process.hpp"

namespace standfast::agent {

/// A child program with which the agent exchanges lines, over its standard input and output. It
/// can hold the agent up only in `close`. The agent's thread owns it.
class Correspondent {
 public:
  struct Limits {
    std::size_t line = 0;    ///< From the program.
    std::size_t unread = 0;  ///< If it leaves more of its input waiting, it is ended.
  };
  struct Listener {
    std::function<void(const Result<std::string>& line)> said;
    /// Once, and nothing follows it. `cause` completes the program's name.
    std::function<void(const std::string& cause)> gone;
  };

  Correspondent(Limits limits, os::EventLoop& loop, Listener listener)
      : limits_(limits), loop_(loop), listener_(std::move(listener)) {}
  Correspondent(const Correspondent&) = delete;
  Correspondent& operator=(const Correspondent&) = delete;
  Correspondent(Correspondent&&) = delete;
  Correspondent& operator=(Correspondent&&) = delete;
  ~Correspondent() { kill(); }

  /// Its standard error goes to the relay.
  Status start(const std::vector<std::string>& words, Relay& relay);
  void send(const std::string& text);
  /// Takes in what it has written so far.
  void listen();
  /// Ends its input, and kills it unless it exits within `grace`. The listener hears nothing more.
  void close(Duration grace);
  void kill();

 private:
  bool read();
  void flush();
  void end_input();
  void on_exit();
  void lose(const std::string& cause);

  Limits limits_;
  os::EventLoop& loop_;
  Listener listener_;
  os::ProcessHandle process_;
  os::Fd input_;
  std::string unsent_;
  std::optional<os::LineReader> output_;  ///< While it is listened to.
};

}  // namespace standfast::agent
