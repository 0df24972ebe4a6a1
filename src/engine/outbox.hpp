#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <vector>

#include "engine/message.hpp"
#include "transport/lane.hpp"

namespace standfast::engine {

/// The sends to one peer. Each is written whole or offered, in order.
class Outbox {
 public:
  Outbox(transport::Outlet& lane, const Finish& finish) : lane_(lane), finish_(finish) {}

  void add(Message& message) { queued_.push_back(&message); }
  /// A send with no task. False unless it can be written whole, and now.
  bool send_now(std::uint64_t tag, std::span<const std::byte> data);
  [[nodiscard]] bool busy() const {
    return !queued_.empty() || !offered_.empty() || !taken_.empty();
  }

  /// False if nothing could be done.
  bool poll();

  /// Takes the message back, unless a receive has taken it.
  bool withdraw(Message& message);
  void fail_all(const wire::Failure& cause);

 private:
  bool read_answers();
  [[nodiscard]] bool goes_whole(std::size_t bytes);
  bool write_whole(std::uint64_t tag, std::span<const std::byte> data);
  bool announce(Message& message);
  bool stream(Message& message);

  transport::Outlet& lane_;
  const Finish& finish_;
  std::deque<Message*> queued_;
  std::map<std::uint16_t, Message*> offered_;  ///< By slot.
  std::vector<std::uint16_t> free_slots_;      ///< With `offered_`, all that have been used.
  std::deque<Message*> taken_;
  std::uint64_t weight_sent_ = 0;
  std::uint64_t weight_consumed_ = 0;  ///< As last seen.
};

}  // namespace standfast::engine
