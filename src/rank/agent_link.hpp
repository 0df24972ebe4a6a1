#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "os/connection.hpp"
#include "rank/heartbeat.hpp"
#include "wire/messages.hpp"

namespace standfast::rank {

struct Delivery {
  wire::ToRank message;
  std::vector<os::Fd> files;
};

/// A rank's tie to its agent: the socket, the thread that reads it, and the heartbeat.
class AgentLink {
 public:
  /// Connects as the environment says, and says hello.
  static Result<std::unique_ptr<AgentLink>> open(const std::string& agent);

  AgentLink(os::Connection connection, std::shared_ptr<os::Lifeline> lifeline, Duration timeout)
      : connection_(std::move(connection)), heartbeat_(std::move(lifeline), timeout) {}
  AgentLink(const AgentLink&) = delete;
  AgentLink& operator=(const AgentLink&) = delete;
  AgentLink(AgentLink&&) = delete;
  AgentLink& operator=(AgentLink&&) = delete;
  ~AgentLink() { close(); }

  /// Waits for the next message. Only before `listen`.
  Result<Delivery> receive();
  /// From now on the link's thread hands each message to `handler`, and ends the process if the
  /// agent hangs up.
  void listen(std::function<void(Delivery)> handler);

  /// Hangs up, and waits until the handler has returned.
  void close();

  /// From any thread.
  void send(const wire::FromRank& message, std::vector<os::Fd> files = {});

 private:
  os::Connection connection_;
  Heartbeat heartbeat_;
  std::mutex sending_;
  std::atomic<bool> closing_ = false;
  std::thread reader_;
};

}  // namespace standfast::rank
