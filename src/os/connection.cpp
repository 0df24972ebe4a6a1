#include "os/connection.hpp"

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "base/check.hpp"

namespace standfast::os {
namespace {

using Length = std::uint32_t;  // Stands before each packet.
constexpr std::size_t kMostFiles = 4;

struct alignas(cmsghdr) FileSpace {
  std::array<char, CMSG_SPACE(kMostFiles * sizeof(int))> bytes{};
};

struct Address {
  explicit Address(const std::string& name) {
    const std::size_t length = name.copy(&address.sun_path[1], sizeof address.sun_path - 1);
    size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length);
  }
  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }

  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  socklen_t size = 0;
};

ucred peer_of(const Fd& socket) {
  ucred peer{.pid = 0, .uid = static_cast<uid_t>(-1), .gid = 0};
  socklen_t size = sizeof peer;
  ::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer;
}

void take_files(msghdr& message, std::vector<Fd>& files) {
  const cmsghdr* header = CMSG_FIRSTHDR(&message);
  if (header == nullptr || header->cmsg_type != SCM_RIGHTS) return;
  std::array<int, kMostFiles> numbers{};
  const std::size_t bytes = header->cmsg_len - CMSG_LEN(0);
  std::memcpy(numbers.data(), CMSG_DATA(header), bytes);
  for (const int fd : std::span(numbers).first(bytes / sizeof(int))) files.emplace_back(fd);
}

}  // namespace

Result<Connection> Connection::open(const std::string& name, bool blocking) {
  Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | (blocking ? 0 : SOCK_NONBLOCK), 0));
  const Address address(name);
  if (!socket.valid() ||
      TEMP_FAILURE_RETRY(::connect(socket.get(), address.get(), address.size)) != 0) {
    return failure("reach the agent");
  }
  if (peer_of(socket).uid != ::geteuid()) {
    return Error(ErrorKind::excluded, "the agent belongs to another user");
  }
  return Connection(std::move(socket));
}

int Connection::peer_pid() const { return peer_of(socket_).pid; }

void Connection::send(Packet packet) {
  const auto length = static_cast<Length>(packet.bytes.size());
  const auto prefix = std::as_bytes(std::span(&length, 1));
  packet.bytes.insert(packet.bytes.begin(), prefix.begin(), prefix.end());
  outbox_.push_back(std::move(packet));
  flush();
}

void Connection::flush() {
  while (!outbox_.empty()) {
    Packet& packet = outbox_.front();
    const auto written =
        send_with_files(fd(), std::span(packet.bytes).subspan(sent_), packet.files);
    if (written < 0 && errno == EAGAIN) return;
    if (written < 0) ::shutdown(fd(), SHUT_WR);  // The peer must not wait for what is dropped.
    packet.files.clear();
    sent_ += static_cast<std::size_t>(written);
    if (written < 0 || sent_ == packet.bytes.size()) {
      outbox_.pop_front();
      sent_ = 0;
    }
  }
}

std::optional<Packet> Connection::receive(std::size_t longest) {
  Length length = 0;
  if (!fill(sizeof length)) return std::nullopt;
  std::memcpy(&length, incoming_.bytes.data(), sizeof length);
  if (length > longest) ended_ = true;
  if (!fill(sizeof length + length)) return std::nullopt;
  incoming_.bytes.erase(incoming_.bytes.begin(), incoming_.bytes.begin() + sizeof length);
  return std::exchange(incoming_, {});
}

// It never reads past `bytes`, so that descriptors stay with their own packet.
bool Connection::fill(std::size_t bytes) {
  while (!ended_ && incoming_.bytes.size() < bytes) {
    const std::size_t had = incoming_.bytes.size();
    incoming_.bytes.resize(std::min(bytes, had + limits::kMiB));
    iovec room{&incoming_.bytes[had], incoming_.bytes.size() - had};
    FileSpace space;
    msghdr message{.msg_iov = &room,
                   .msg_iovlen = 1,
                   .msg_control = space.bytes.data(),
                   .msg_controllen = space.bytes.size()};
    const ssize_t got = TEMP_FAILURE_RETRY(::recvmsg(fd(), &message, MSG_CMSG_CLOEXEC));
    ended_ = got == 0 || (got < 0 && errno != EAGAIN);
    incoming_.bytes.resize(had + static_cast<std::size_t>(std::max<ssize_t>(got, 0)));
    if (got <= 0) return false;
    take_files(message, incoming_.files);
  }
  return !ended_;
}

void Connection::shut_down() { ::shutdown(fd(), SHUT_RDWR); }

Result<Fd> listen_on(const std::string& name) {
  Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const Address address(name);
  if (!socket.valid() || ::bind(socket.get(), address.get(), address.size) != 0 ||
      ::listen(socket.get(), SOMAXCONN) != 0) {
    return failure("listen on a Unix socket");
  }
  return socket;
}

Result<std::optional<Connection>> accept_from(const Fd& listener) {
  // Other users can connect without end. The listener stays readable, so the rest are seen later.
  constexpr int kRefusalsInTurn = 16;
  for (int refused = 0; refused < kRefusalsInTurn; ++refused) {
    Fd socket(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!socket.valid() && errno == EAGAIN) return std::optional<Connection>();
    if (!socket.valid()) return failure("accept a connection");
    if (peer_of(socket).uid == ::geteuid()) return std::optional(Connection(std::move(socket)));
  }
  return std::optional<Connection>();
}

std::ptrdiff_t send_with_files(int socket, std::span<const std::byte> bytes,
                               std::span<const Fd> files) {
  SF_CHECK(files.size() <= kMostFiles);
  // sendmsg only reads it.
  iovec data{const_cast<std::byte*>(bytes.data()), bytes.size()};
  std::array<int, kMostFiles> numbers{};
  std::ranges::transform(files, numbers.begin(), &Fd::get);
  const std::size_t number_bytes = files.size() * sizeof(int);
  FileSpace space;
  msghdr message{.msg_iov = &data, .msg_iovlen = 1};
  if (!files.empty()) {
    message.msg_control = space.bytes.data();
    message.msg_controllen = CMSG_SPACE(number_bytes);
    auto* header = static_cast<cmsghdr*>(message.msg_control);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    header->cmsg_len = CMSG_LEN(number_bytes);
    std::memcpy(CMSG_DATA(header), numbers.data(), number_bytes);
  }
  return TEMP_FAILURE_RETRY(::sendmsg(socket, &message, MSG_NOSIGNAL));
}

Result<int> free_port() {
  const Fd socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (::bind(socket.get(), generic, size) != 0 ||
      ::getsockname(socket.get(), generic, &size) != 0) {
    return failure("find a free port");
  }
  return static_cast<int>(ntohs(address.sin_port));
}

}  // namespace standfast::os
