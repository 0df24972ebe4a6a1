#include "os/fd.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <string>
#include <system_error>

namespace standfast::os {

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
      pollfd room{fd, POLLOUT, 0};
      ::poll(&room, 1, -1);
    } else if (errno != EINTR) {
      return failure("write");
    }
  }
  return {};
}

Error failure(std::string_view action) {
  const std::string reason = std::generic_category().message(errno);
  return {ErrorKind::system, "cannot " + std::string(action) + ": " + reason};
}

}  // namespace standfast::os
