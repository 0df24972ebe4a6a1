// TCP sockets, as the kernel offers them. All are non-blocking and closed on exec.
#pragma once

#include <sys/socket.h>

#include <cstddef>
#include <optional>
#include <span>
#include <string>

#include "os/fd.hpp"
#include "wire/layout.hpp"

namespace standfast::transport::tcp {

/// An address of either family.
struct Endpoint {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;

  /// Nothing, unless the host is numeric.
  static std::optional<Endpoint> parse(const wire::Address& address);

  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage); }
  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
};

/// Of the family AF_INET or AF_INET6. An IPv4 address is spelt as one, even inside an IPv6 one.
wire::Address spell(const sockaddr* address);

/// These give an invalid descriptor and leave `errno` if they fail.
os::Fd start_connecting(const wire::Address& address);
/// "::" stands for all addresses of both families. `interface` narrows that, where the kernel can.
os::Fd open_listener(const wire::Address& address, const std::string& interface = {});

/// Makes small writes leave at once, and an idle connection end if the other machine is gone.
void tune(int socket);

/// These return what `sendmsg` and `recv` do, and raise no SIGPIPE.
std::ptrdiff_t send_some(int socket, std::span<const std::byte> bytes);
std::ptrdiff_t send_some(int socket, std::span<const std::span<const std::byte>> pieces);
std::ptrdiff_t receive_some(int socket, std::span<std::byte> into);

/// Sends RST, even if a forked child holds the socket too.
void abort_connection(int socket);

/// What has become of the bytes that the kernel took.
struct Delivery {
  bool complete = false;
  /// If the kernel is repeating itself: for how long the other machine has said nothing. A machine
  /// whose process merely does not read goes on answering.
  std::optional<Duration> silence;
};
Delivery delivery_of(int socket);

}  // namespace standfast::transport::tcp
