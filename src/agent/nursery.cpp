#include "agent/nursery.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <sstream>
#include <utility>

#include "base/try.hpp"
#include "os/connection.hpp"
#include "os/procfs.hpp"

namespace standfast::agent {

Result<std::unique_ptr<Nursery>> Nursery::start(const Command& command, Duration timeout,
                                                os::EventLoop& loop, Relay& relay,
                                                Delivered delivered) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return os::failure("make a socket");
  }
  os::Fd ours(ends[0]);
  const os::Fd theirs(ends[1]);
  ::fcntl(ours.get(), F_SETFL, O_NONBLOCK);
  const Result<Relay::Outlets> outlets = relay.open();
  SF_TRY(outlets);
  os::Launch launch = command.nursery(theirs.get());
  launch.out = outlets.value().out.get();
  launch.err = outlets.value().err.get();
  const Result<int> pid = os::spawn(launch);
  SF_TRY(pid);
  return std::make_unique<Nursery>(std::move(ours), pid.value(), timeout, loop,
                                   std::move(delivered));
}

Nursery::Nursery(os::Fd socket, int pid, Duration timeout, os::EventLoop& loop, Delivered delivered)
    : socket_(std::move(socket)),
      process_(pid),
      detector_(timeout),
      loop_(loop),
      delivered_(std::move(delivered)) {
  loop_.on_readable(socket_.get(), [this] { read(); });
}

Status Nursery::request(WorkerId worker, Relay::Outlets outlets) {
  const std::string text = std::to_string(number(worker));
  const std::array files{std::move(outlets.out), std::move(outlets.err)};
  if (os::send_with_files(socket_.get(), std::as_bytes(std::span(text)), files) < 0) {
    return os::failure("ask for a spare");
  }
  requested_.insert(worker);
  return {};
}

void Nursery::check(Instant now) {
  if (!alive_) return;
  const auto facts = os::facts_of(process_.pid());
  if (!facts || !facts->stopped) ++signs_;
  if (detector_.silent(now, signs_)) process_.signal(SIGKILL);
}

void Nursery::read() {
  std::array<char, 64> buffer{};
  const ssize_t got = ::recv(socket_.get(), buffer.data(), buffer.size() - 1, 0);
  if (got < 0 && (errno == EAGAIN || errno == EINTR)) return;
  std::uint32_t worker = 0;
  int pid = 0;
  if (std::istringstream(buffer.data()) >> worker >> pid &&
      requested_.erase(WorkerId{worker}) == 1) {
    delivered_(WorkerId{worker}, pid);
    return;
  }
  alive_ = false;
  loop_.forget(socket_.get());
  for (const WorkerId waiting : std::exchange(requested_, {})) {
    delivered_(waiting, Error(ErrorKind::system, "the process that forks spares has ended"));
  }
}

}  // namespace standfast::agent
