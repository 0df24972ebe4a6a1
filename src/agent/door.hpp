#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "os/connection.hpp"
#include "os/event_loop.hpp"
#include "os/lifeline.hpp"
#include "wire/messages.hpp"

namespace standfast::agent {

/// A process that has said hello.
struct Caller {
  os::Connection connection;
  wire::Hello hello;
  std::shared_ptr<os::Lifeline> lifeline;
  os::Fd voice;  ///< Its standard error, if another launcher started it.
};

/// The socket on which this host's processes join. The agent's thread owns it.
class Door {
 public:
  struct Listener {
    std::function<void(Caller)> called;
    std::function<void(const Error&)> failed;  ///< No process can join any more.
  };

  Door(os::Fd socket, os::EventLoop& loop, Listener listener);
  Door(const Door&) = delete;
  Door& operator=(const Door&) = delete;
  Door(Door&&) = delete;
  Door& operator=(Door&&) = delete;
  /// Frees the socket's name, and hangs up on those who have not said hello.
  ~Door();

 private:
  void accept();
  void greet(int fd);

  os::Fd socket_;
  os::EventLoop& loop_;
  Listener listener_;
  std::map<int, os::Connection> strangers_;
};

/// Makes the process's `init` fail.
void refuse(os::Connection& connection, std::string text);
/// The same, for a `reason` that lies in the process.
void turn_away(os::Connection& connection, const std::string& reason);

}  // namespace standfast::agent
