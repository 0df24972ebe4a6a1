#pragma once

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <random>

#include "program.hpp"

namespace program {

/// With `resets=1`, it resets this process's own TCP connections at random moments for as long as
/// it lives, and then reports how many.
class Resets {
 public:
  Resets(const Arguments& arguments, int rank) {
    if (arguments.number("resets") != 1) return;
    thread_ = std::jthread([rank](const std::stop_token& stop) {
      std::mt19937 random(rank);
      std::int64_t count = 0;
      while (!stop.stop_requested()) {
        std::this_thread::sleep_for(std::chrono::microseconds(random() % kLongestPauseUs));
        for (int fd = 0; fd < kDescriptors; ++fd) count += reset(fd) ? 1 : 0;
      }
      report(rank, "resets", count);
    });
  }

 private:
  static constexpr unsigned kLongestPauseUs = 40'000;
  static constexpr int kDescriptors = 64;

  /// By bare system calls, since ThreadSanitizer would object to the use of another thread's files.
  static bool reset(int fd) {
    sockaddr_in6 peer{};
    socklen_t size = sizeof peer;
    if (::syscall(SYS_getpeername, fd, &peer, &size) != 0 || peer.sin6_family == AF_UNIX)
      return false;
    const sockaddr nowhere{AF_UNSPEC, {}};  // Connecting to it aborts a connection.
    return ::syscall(SYS_connect, fd, &nowhere, sizeof nowhere) == 0;
  }

  std::jthread thread_;
};

}  // namespace program
