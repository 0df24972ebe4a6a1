#include "transport/tcp/sockets.hpp"

#include <arpa/inet.h>
#include <linux/sockios.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/uio.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <limits>

#include "transport/medium.hpp"

namespace standfast::transport::tcp {
namespace {

// An idle connection is probed each second, and ends when this many probes go unanswered.
constexpr int kIdleProbes = 3;
constexpr int kSendFlags = MSG_NOSIGNAL | MSG_DONTWAIT;

void set_option(int socket, int level, int name, int value) {
  ::setsockopt(socket, level, name, &value, sizeof value);
}

os::Fd open_socket(const std::optional<Endpoint>& endpoint) {
  errno = EINVAL;
  if (!endpoint) return {};
  return os::Fd(
      ::socket(endpoint->storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

}  // namespace

std::optional<Endpoint> Endpoint::parse(const wire::Address& address) {
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (::getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &found) !=
      0) {
    return std::nullopt;
  }
  Endpoint endpoint;
  endpoint.size = found->ai_addrlen;
  std::memcpy(&endpoint.storage, found->ai_addr, found->ai_addrlen);
  ::freeaddrinfo(found);
  return endpoint;
}

wire::Address spell(const sockaddr* address) {
  static_assert(offsetof(sockaddr_in, sin_port) == offsetof(sockaddr_in6, sin6_port));
  sockaddr_in start{};
  std::memcpy(&start, address, sizeof start);
  const socklen_t size = address->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
  std::array<char, NI_MAXHOST> text{};
  ::getnameinfo(address, size, text.data(), NI_MAXHOST, nullptr, 0, NI_NUMERICHOST);
  std::string_view host = text.data();
  constexpr std::string_view kMapped = "::ffff:";
  if (host.starts_with(kMapped) && host.find('.') != std::string_view::npos) {
    host.remove_prefix(kMapped.size());
  }
  return {std::string(host), ntohs(start.sin_port)};
}

os::Fd start_connecting(const wire::Address& address) {
  const auto endpoint = Endpoint::parse(address);
  os::Fd socket = open_socket(endpoint);
  if (!socket.valid()) return socket;
  if (::connect(socket.get(), endpoint->get(), endpoint->size) != 0 && errno != EINPROGRESS) {
    return {};
  }
  return socket;
}

os::Fd open_listener(const wire::Address& address, const std::string& interface) {
  const auto endpoint = Endpoint::parse(address);
  os::Fd socket = open_socket(endpoint);
  if (!socket.valid()) {
    const bool without_ipv6 = address.host == "::" && errno == EAFNOSUPPORT;
    return without_ipv6 ? open_listener({"0.0.0.0", address.port}, interface) : os::Fd();
  }
  if (address.host == "::") set_option(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, 0);
  if (address.port != 0) set_option(socket.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  if (!interface.empty()) {
    ::setsockopt(socket.get(), SOL_SOCKET, SO_BINDTODEVICE, interface.data(),
                 static_cast<socklen_t>(interface.size()));
  }
  // The kernel cuts the backlog down to the longest that it allows.
  if (::bind(socket.get(), endpoint->get(), endpoint->size) != 0 ||
      ::listen(socket.get(), std::numeric_limits<int>::max()) != 0) {
    return {};
  }
  return socket;
}

void tune(int socket) {
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, kIdleProbes);
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
}

std::ptrdiff_t send_some(int socket, std::span<const std::byte> bytes) {
  return ::send(socket, bytes.data(), bytes.size(), kSendFlags);
}

std::ptrdiff_t send_some(int socket, std::span<const Link::Piece> pieces) {
  if (pieces.size() == 1) return send_some(socket, pieces.front());
  std::array<iovec, Link::kPieces> parts{};
  for (std::size_t index = 0; index < pieces.size(); ++index)
    parts.at(index) = {const_cast<std::byte*>(pieces[index].data()), pieces[index].size()};
  msghdr message{};
  message.msg_iov = parts.data();
  message.msg_iovlen = pieces.size();
  return ::sendmsg(socket, &message, kSendFlags);
}

std::ptrdiff_t receive_some(int socket, std::span<std::byte> into) {
  return ::recv(socket, into.data(), into.size(), MSG_DONTWAIT);
}

void abort_connection(int socket) {
  sockaddr nowhere{};
  nowhere.sa_family = AF_UNSPEC;
  if (::connect(socket, &nowhere, sizeof nowhere) == 0) return;
  const linger none{1, 0};  // Then closing it does the same.
  ::setsockopt(socket, SOL_SOCKET, SO_LINGER, &none, sizeof none);
}

// TCP_USER_TIMEOUT would also end a connection whose reader is merely busy.
Delivery delivery_of(int socket) {
  int waiting = 0;
  if (::ioctl(socket, SIOCOUTQ, &waiting) != 0 || waiting == 0) return {.complete = true};
  tcp_info facts{};
  socklen_t size = sizeof facts;
  ::getsockopt(socket, IPPROTO_TCP, TCP_INFO, &facts, &size);
  const Duration silence = std::chrono::milliseconds(facts.tcpi_last_ack_recv);
  if (facts.tcpi_retransmits != 0) return {.silence = silence};
  // Linux answers the probes of a full window only twice a second, and they come ever more slowly.
  if (facts.tcpi_probes > 1) return {.silence = silence - std::chrono::seconds(1)};
  return {};
}

}  // namespace standfast::transport::tcp
