#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "agent/command.hpp"
#include "agent/door.hpp"
#include "agent/nursery.hpp"
#include "agent/reception.hpp"
#include "agent/relay.hpp"
#include "agent/worker.hpp"

namespace standfast::agent {

/// All processes of the job on this host: it starts them, lets them in, and reaps them. It calls
/// back only from the event loop, never from inside a call to it. The agent's thread owns it.
class Crew {
 public:
  struct Listener {
    Worker::Listener worker;
    std::function<void(Worker&)> started;  ///< Its pid is known, or is 0 for good.
    std::function<void(Worker&)> joined;
    std::function<void()> ended;               ///< Some worker has got its status.
    std::function<void(const Error&)> failed;  ///< No process can join any more.
  };

  /// With a `reception` it starts nothing and has no `listener`: it adopts the guests.
  Crew(Command command, os::Fd listener, Reception* reception, Duration heartbeat_timeout,
       os::EventLoop& loop, Relay& relay, Listener callbacks);
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  Crew(Crew&&) = delete;
  Crew& operator=(Crew&&) = delete;
  /// Leaves no descendant of this process.
  ~Crew();

  /// Starts the program from nothing. Processes start one in each turn of the loop, so that those
  /// who are running go on hearing from the agent.
  Worker& start(std::optional<Posting> posting);

  /// As a spare is made, if the rank runs the Python program that those do. Otherwise as `start`.
  Worker& fork(Posting posting);

  /// Whether processes can be made that wait for a rank, as far as is known yet.
  [[nodiscard]] bool can_make_spares() const;
  Worker& make_spare();

  void check(Instant now);
  /// Call it on SIGCHLD.
  void reap();
  /// Nothing more is heard of any of them.
  void kill_all();
  /// The same, but adopted processes live on.
  void let_go(const std::string& reason);
  /// Call it when the reception's guests have changed.
  void follow_guests();

 private:
  Worker& add(std::optional<Posting> posting);
  void start_next();
  Result<int> spawn(const Worker& worker);
  void deliver(Worker& worker, const Result<int>& pid);
  Status request_fork(Worker& worker);
  void admit(Caller caller);
  void follow(Worker& worker, Reception::Guest& guest);

  Command command_;
  Reception* reception_;
  Duration heartbeat_timeout_;
  os::EventLoop& loop_;
  Relay& relay_;
  Listener callbacks_;
  std::optional<Door> door_;
  std::map<WorkerId, Worker> workers_;
  std::deque<Worker*> unstarted_;
  std::unique_ptr<Nursery> nursery_;
  bool can_wait_in_init_ = false;
};

}  // namespace standfast::agent
