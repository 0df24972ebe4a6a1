#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <utility>

#include "base/ids.hpp"
#include "standfast/types.hpp"

namespace standfast::agent {

/// Which part of an agent a frame is for. It is the frame's first byte.
enum class Topic : std::uint8_t { ledger, vaults, store, survey };

/// Sends large messages in slices, as fast as the other host takes them, so that a heartbeat waits
/// behind half a MiB at most. Those of one topic stay in order, and topics take turns.
class Pacer {
 public:
  /// Makes a message when its turn has come. It must not call the pacer.
  using Maker = std::function<Bytes()>;

  struct Wire {
    std::function<std::size_t(HostId)> backlog;
    std::function<void(HostId, std::span<const std::byte>, std::span<const std::byte>)> send;
  };

  explicit Pacer(Wire wire) : wire_(std::move(wire)) {}

  void queue(HostId to, Topic topic, Maker maker);
  /// Sends what there is room for, up to one turn's worth. True if it has sent anything.
  bool pump();
  /// Takes a frame without its topic, and returns the message that it completes.
  std::optional<Bytes> receive(HostId from, Topic topic, std::span<const std::byte> slice);
  void drop(HostId host);

 private:
  using Key = std::pair<HostId, Topic>;

  struct Lane {
    std::deque<Maker> waiting;
    Bytes message;
    std::size_t sent = 0;  ///< Of the message. With none sent, the next is still to be made.
  };

  /// Returns the bytes that it has made and sent.
  std::size_t send_slice(Key key, Lane& lane) const;

  Wire wire_;
  std::map<Key, Lane> lanes_;  ///< Those with something to send.
  Key served_{};               ///< The last to have had a turn.
  std::map<Key, Bytes> arriving_;
};

}  // namespace standfast::agent
