#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "os/connection.hpp"
#include "rank/heartbeat.hpp"
#include "rank/link.hpp"

namespace standfast::rank {

/// A rank's tie to its agent: the socket, the thread that reads it, and the heartbeat.
class AgentLink final : public Link {
 public:
  /// Connects as the environment says, and says hello.
  static Result<std::unique_ptr<AgentLink>> open(const std::string& agent);
  /// The same for a process of another launcher, which lends the agent its standard error. Null, if
  /// no agent listens yet.
  static Result<std::unique_ptr<AgentLink>> open_as(const std::string& agent, Rank rank,
                                                    Duration timeout);

  AgentLink(os::Connection connection, std::shared_ptr<os::Lifeline> lifeline, Duration timeout,
            bool adopted)
      : connection_(std::move(connection)),
        lifeline_(std::move(lifeline)),
        heartbeat_(std::in_place, lifeline_, timeout),
        adopted_(adopted) {}
  ~AgentLink() override { close(); }

  /// Waits for the next message. Only before `listen`.
  Result<Delivery> receive();
  /// Whether a message, or the end, comes within `patience`.
  [[nodiscard]] bool await_message(Duration patience) const {
    return connection_.await_input(patience);
  }

  /// It ends the process if the agent hangs up, unless another launcher started it: the handler is
  /// then given a Refusal.
  void listen(std::function<void(Delivery)> handler) override;
  void close() override;
  void send(const wire::FromRank& message) override { send_with(message, {}); }
  wire::FlightLog& log() override { return lifeline_->log; }

 private:
  static Result<std::unique_ptr<AgentLink>> greet(os::Connection connection,
                                                  const wire::Hello& hello, Duration timeout);
  void send_with(const wire::FromRank& message, std::vector<os::Fd> files);

  os::Connection connection_;
  std::shared_ptr<os::Lifeline> lifeline_;
  std::optional<Heartbeat> heartbeat_;
  bool adopted_;
  std::mutex sending_;
  std::atomic<bool> closing_ = false;
  std::thread reader_;
};

}  // namespace standfast::rank
