#include "os/fd.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <string>
#include <system_error>

namespace standfast::os {
namespace {

/// A negative wait has no end.
bool await(int fd, short events, std::chrono::milliseconds longest) {
  pollfd watched{fd, events, 0};
  return ::poll(&watched, 1, static_cast<int>(std::min<long>(longest.count(), INT_MAX))) > 0;
}

}  // namespace

Fd::~Fd() {
  if (valid()) ::close(fd_);
}

Fd Fd::duplicate() const { return Fd(::fcntl(fd_, F_DUPFD_CLOEXEC, 0)); }

Result<Pipe> make_pipe() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return failure("make a pipe");
  return Pipe{Fd(ends[0]), Fd(ends[1])};
}

Status write_all(int fd, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = ::write(fd, text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EAGAIN) {
      await(fd, POLLOUT, std::chrono::milliseconds(-1));
    } else if (errno != EINTR) {
      return failure("write");
    }
  }
  return {};
}

void write_last_words(std::string_view line) {
  if (!await(STDERR_FILENO, POLLOUT, std::chrono::seconds(1))) return;
  static_cast<void>(write_all(STDERR_FILENO, line.substr(0, PIPE_BUF)));
}

bool await_readable(const Fd& fd, Duration patience) {
  return await(fd.get(), POLLIN, std::chrono::ceil<std::chrono::milliseconds>(patience));
}

void fill_standard_streams() {
  for (int fd = 0; fd <= STDERR_FILENO; ++fd) {
    if (::fcntl(fd, F_GETFD) < 0) ::open("/dev/null", O_RDWR);  // It gets the lowest free number.
  }
}

Error failure(std::string_view action) {
  const std::string reason = std::generic_category().message(errno);
  return {ErrorKind::system, "cannot " + std::string(action) + ": " + reason};
}

}  // namespace standfast::os
