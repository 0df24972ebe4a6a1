#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <optional>

#include "wire/messages.hpp"

namespace standfast::rank {

/// Where the agent's replies wait for the threads that asked. Any thread may call.
class Mailbox {
 public:
  explicit Mailbox(std::function<bool()> interrupted) : interrupted_(std::move(interrupted)) {}

  void put(wire::ToRank message);

  /// Waits for a message that is `wanted`. Fails with `timeout`, or with `aborted`.
  Result<wire::ToRank> take(const std::function<bool(const wire::ToRank&)>& wanted,
                            Duration timeout = kForever) {
    return await(wanted, timeout, true);
  }

  /// For an answer that the agent gives at once. Only `close` ends this wait.
  Result<wire::ToRank> insist(const std::function<bool(const wire::ToRank&)>& wanted) {
    return await(wanted, kForever, false);
  }

  /// Fails every wait, now or later.
  void close(const Error& cause);

 private:
  Result<wire::ToRank> await(const std::function<bool(const wire::ToRank&)>& wanted,
                             Duration timeout, bool interruptible);

  std::function<bool()> interrupted_;
  std::mutex mutex_;
  std::condition_variable news_;
  std::list<wire::ToRank> messages_;
  std::optional<Error> closed_;
};

}  // namespace standfast::rank
