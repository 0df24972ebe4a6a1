#pragma once

#include <functional>
#include <memory>
#include <set>

#include "agent/command.hpp"
#include "agent/relay.hpp"
#include "membership/detector.hpp"
#include "os/event_loop.hpp"

namespace standfast::agent {

/// The Python process that has imported PyTorch, and forks spares on request. A request is a packet
/// with a worker's number and its two outlets; the reply is that number and a pid, as text. The
/// spare is then a child of the agent.
class Nursery {
 public:
  /// Called once for each request.
  using Delivered = std::function<void(WorkerId, const Result<int>& pid)>;

  static Result<std::unique_ptr<Nursery>> start(const Command& command, Duration timeout,
                                                os::EventLoop& loop, Relay& relay,
                                                Delivered delivered);

  Nursery(os::Fd socket, int pid, Duration timeout, os::EventLoop& loop, Delivered delivered);
  Nursery(const Nursery&) = delete;
  Nursery& operator=(const Nursery&) = delete;
  Nursery(Nursery&&) = delete;
  Nursery& operator=(Nursery&&) = delete;
  ~Nursery() { loop_.forget(socket_.get()); }

  [[nodiscard]] bool alive() const { return alive_; }
  Status request(WorkerId worker, Relay::Outlets outlets);
  /// Kills it if it has been stopped for the timeout, which fails what it was asked for.
  void check(Instant now);

 private:
  void read();

  os::Fd socket_;
  os::ProcessHandle process_;
  membership::Detector detector_;
  std::uint64_t signs_ = 0;  ///< Checks that found it running.
  os::EventLoop& loop_;
  Delivered delivered_;
  std::set<WorkerId> requested_;
  bool alive_ = true;
};

}  // namespace standfast::agent
