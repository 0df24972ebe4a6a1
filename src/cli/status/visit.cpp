#include "cli/status/visit.hpp"

#include <poll.h>
#include <strings.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "os/system.hpp"

namespace standfast::cli {
namespace {

// A browser sends every cookie of localhost, whatever the port. A longer request gets status 431.
constexpr std::size_t kRequestBytes = 32 * 1024;
// A slower client is dropped.
constexpr Duration kToAsk = std::chrono::seconds(2);
constexpr Duration kToRead = std::chrono::seconds(5);
constexpr Duration kToLeave = std::chrono::milliseconds(200);

constexpr std::string_view kTooLarge =
    "HTTP/1.1 431 Request Header Fields Too Large\r\n"
    "Connection: close\r\nContent-Length: 0\r\n\r\n";

bool await(const os::Fd& client, short event, Duration deadline) {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - os::monotonic_time());
  pollfd watched{client.get(), event, 0};
  return left.count() > 0 && ::poll(&watched, 1, static_cast<int>(left.count())) > 0;
}

/// Empty at the end or the deadline.
std::string receive(const os::Fd& client, Duration deadline) {
  std::array<char, 4096> buffer{};
  if (!await(client, POLLIN, deadline)) return {};
  const ssize_t size = ::recv(client.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
  return {buffer.data(), size > 0 ? static_cast<std::size_t>(size) : 0};
}

void send(const os::Fd& client, std::string_view text) {
  const Duration deadline = os::monotonic_time() + kToRead;
  while (!text.empty() && await(client, POLLOUT, deadline)) {
    const ssize_t sent =
        ::send(client.get(), text.data(), text.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN) return;
    if (sent > 0) text.remove_prefix(sent);
  }
  // Closing a socket with unread bytes resets it, and the client may then lose the reply.
  ::shutdown(client.get(), SHUT_WR);
  const Duration parting = os::monotonic_time() + kToLeave;
  while (!receive(client, parting).empty()) {
  }
}

/// Each line of `head` has its end.
std::string essence_of(std::string_view head) {
  std::string kept;
  while (!head.empty()) {
    const std::string line(head.substr(0, head.find("\r\n") + 2));
    if (kept.empty() || ::strncasecmp(line.c_str(), "Host:", 5) == 0) kept += line;
    head.remove_prefix(line.size());
  }
  return kept + "\r\n";
}

}  // namespace

void attend(const os::Fd& client, const std::function<std::string(const std::string&)>& respond) {
  const Duration deadline = os::monotonic_time() + kToAsk;
  std::string request;
  std::size_t end = std::string::npos;
  while (end == std::string::npos && request.size() <= kRequestBytes) {
    const std::string more = receive(client, deadline);
    if (more.empty()) return;
    request += more;
    end = request.find("\r\n\r\n");
  }
  send(client, end > kRequestBytes ? std::string(kTooLarge)
                                   : respond(essence_of(request.substr(0, end + 2))));
}

}  // namespace standfast::cli
