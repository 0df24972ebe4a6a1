#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "agent/command.hpp"
#include "membership/detector.hpp"
#include "membership/view.hpp"
#include "os/connection.hpp"
#include "os/event_loop.hpp"
#include "os/lifeline.hpp"
#include "os/process.hpp"
#include "os/signals.hpp"
#include "wire/messages.hpp"

namespace standfast::agent {

/// A process that the agent has started, and the watch that it keeps on it. The process that joins
/// the job is the started one, or a descendant if that is a wrapper. If another launcher started
/// it, the worker has adopted it. The agent's thread owns it.
class Worker {
 public:
  struct Listener {
    std::function<void(Worker&, const wire::FromRank&)> heard;
    /// At most once, and never after `retire`.
    std::function<void(Worker&, const membership::Fault&)> lost;
  };

  Worker(WorkerId id, os::EventLoop& loop, Duration heartbeat_timeout, const Listener& listener)
      : id_(id),
        loop_(loop),
        timeout_(heartbeat_timeout),
        listener_(listener),
        detector_(timeout_) {}
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  Worker(Worker&&) = delete;
  Worker& operator=(Worker&&) = delete;
  ~Worker();

  void started(int pid);
  void failed_to_start(const Error& error);
  void join(os::Connection connection, std::shared_ptr<os::Lifeline> lifeline);
  void reaped(os::Exit exit);
  /// In place of `started`. It may be told of a wrapper first, and then of the process that joins.
  void adopt(int pid);
  /// In place of `reaped`, for an adopted process or one that was never found.
  void vanished(std::optional<os::Exit> exit);
  /// Tells an adopted process that it is in no job any more, and leaves it to its launcher.
  void let_go(const std::string& reason);

  /// Beats for the agent, and looks for the process's beat.
  void check(Instant now);

  void send(const wire::ToRank& message, std::vector<os::Fd> files = {});
  /// For a large message, which is made only when the socket has taken all before it.
  void queue(std::function<wire::ToRank()> make);
  /// To the process that has joined, or else to the one that was started.
  void signal(int signal) const;
  /// Passes on a signal that ends the job, and wakes the process to take it.
  void ask_to_end(os::Signal request);
  /// Nothing more is heard of it.
  void retire() { retired_ = true; }
  void kill();

  [[nodiscard]] WorkerId id() const { return id_; }
  [[nodiscard]] int started_pid() const { return started_.pid(); }
  [[nodiscard]] int pid() const { return joined() ? member_.pid() : started_.pid(); }
  [[nodiscard]] bool joined() const { return member_.pid() != 0; }
  [[nodiscard]] bool retired() const { return retired_; }
  /// As a shell would report it, once the started process has ended.
  [[nodiscard]] std::optional<int> status() const { return status_; }

  /// How often it has caught a signal to drain, and the last one.
  [[nodiscard]] std::pair<std::uint32_t, int> drain_requests() const {
    if (!lifeline_) return {};
    const std::uint32_t count = lifeline_->drain_requests;
    return {count, lifeline_->drain_signal};
  }

  /// From its flight log, which stays readable when it is frozen or has just died.
  [[nodiscard]] std::string activity() const {
    return log_ ? log_->activity() : "has not joined the job yet";
  }
  [[nodiscard]] std::vector<std::string> history() const {
    return log_ ? log_->history() : std::vector<std::string>();
  }
  /// Null before it has joined, and after its end.
  [[nodiscard]] const wire::FlightLog* log() const { return log_.get(); }
  /// Whether its heartbeat has stood still for half the time that is allowed.
  [[nodiscard]] bool missing_beats() const { return silence_ >= timeout_ / 2; }

  std::optional<Posting> posting;  ///< A spare has none.
  bool welcomed = false;           ///< Until then it would take any message for its welcome.

 private:
  struct Queued {
    std::function<wire::ToRank()> make;
    std::vector<os::Fd> files{};
  };

  void read(std::size_t most);
  void flush();
  void flush_later();
  void lifeline_ended(bool died);
  void lose(const membership::Fault& fault);
  void check_beats(Instant now);
  void close_handles();

  WorkerId id_;
  os::EventLoop& loop_;
  Duration timeout_;
  const Listener& listener_;

  os::ProcessHandle started_;
  os::ProcessHandle member_;
  std::optional<os::Connection> connection_;
  std::deque<Queued> queued_;
  bool flushing_ = false;
  std::shared_ptr<os::Lifeline> lifeline_;  ///< While the process holds it.
  std::shared_ptr<const wire::FlightLog> log_;
  std::thread watcher_;
  membership::Detector detector_;
  std::uint64_t beats_ = 0;  ///< The last reading of the lifeline.
  std::uint64_t signs_ = 0;  ///< Checks that found it alive.
  Duration silence_{};
  /// Checks left until a lifeline that has ended with no cause to be seen counts as a loss.
  int checks_to_loss_ = 0;
  bool retired_ = false;
  bool doomed_ = false;
  bool adopted_ = false;
  std::optional<int> status_;
};

}  // namespace standfast::agent
