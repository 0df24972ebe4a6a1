// Messages and file descriptors over Unix sockets in the abstract namespace, which leave no file.
#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/limits.hpp"
#include "os/fd.hpp"
#include "standfast/types.hpp"

namespace standfast::os {

struct Packet {
  Bytes bytes;
  std::vector<Fd> files;
};

/// One end of a connection, blocking or not as its socket is. One thread may send while another
/// receives.
class Connection {
 public:
  explicit Connection(Fd socket) : socket_(std::move(socket)) {}

  /// It refuses a listener of another user.
  static Result<Connection> open(const std::string& name, bool blocking = true);

  [[nodiscard]] int fd() const { return socket_.get(); }
  [[nodiscard]] int peer_pid() const;

  /// Queues the packet and flushes.
  void send(Packet packet);
  /// Writes what the socket takes. After an error the peer sees the end, and the rest is dropped.
  void flush();
  [[nodiscard]] bool backlogged() const { return !outbox_.empty(); }

  /// The next whole packet. Without one, the connection has `ended` or the socket would block.
  /// One of more than `longest` bytes ends it.
  std::optional<Packet> receive(std::size_t longest = limits::kMessageBytes);
  [[nodiscard]] bool ended() const { return ended_; }
  [[nodiscard]] bool await_input(Duration patience) const {
    return await_readable(socket_, patience);
  }

  /// Ends it in both directions, and wakes a thread that waits in `receive`.
  void shut_down();

 private:
  bool fill(std::size_t bytes);

  Fd socket_;
  std::deque<Packet> outbox_;
  std::size_t sent_ = 0;  ///< Of the first packet in the outbox.
  Packet incoming_;
  bool ended_ = false;
};

/// A non-blocking socket that listens on `name`.
Result<Fd> listen_on(const std::string& name);

/// The next waiting connection from this user, non-blocking. Those of others are closed.
Result<std::optional<Connection>> accept_from(const Fd& listener);

/// Sends one datagram, or part of a stream, with descriptors. Returns what `sendmsg` does.
std::ptrdiff_t send_with_files(int socket, std::span<const std::byte> bytes,
                               std::span<const Fd> files);

/// A TCP port that is free on loopback at this moment.
Result<int> free_port();

}  // namespace standfast::os
