// Faults of the network, which a rank brings on itself.
#pragma once

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <atomic>
#include <cstdlib>
#include <random>
#include <string_view>

#include "program.hpp"

namespace program {

/// Resets the descriptor if it is a TCP connection that has received so many bytes. It makes bare
/// system calls, since ThreadSanitizer would object to the use of another thread's descriptor.
inline bool reset_after(int fd, std::uint64_t bytes) {
  tcp_info facts{};
  socklen_t size = sizeof facts;
  if (::syscall(SYS_getsockopt, fd, IPPROTO_TCP, TCP_INFO, &facts, &size) != 0) return false;
  const sockaddr nowhere{AF_UNSPEC, {}};  // Connecting to it aborts a connection.
  return facts.tcpi_bytes_received >= bytes &&
         ::syscall(SYS_connect, fd, &nowhere, sizeof nowhere) == 0;
}

/// Over libfabric, a link is reset through its tether: the TCP connection that is kept alive.
inline bool reset_tether(int fd) {
  constexpr std::uint64_t kOpeningBytes = 100;
  int kept = 0;
  socklen_t size = sizeof kept;
  return ::syscall(SYS_getsockopt, fd, SOL_SOCKET, SO_KEEPALIVE, &kept, &size) == 0 && kept != 0 &&
         reset_after(fd, kOpeningBytes);
}

/// Runs `body` again and again, until the ranks have reset their links `wanted` times in the middle
/// of it. Each connection carries `least` bytes first, so there is progress however slow the
/// machine.
inline void run_through_resets(standfast::Group& world, int wanted,
                               const std::function<void()>& body, std::uint64_t least = 256 << 10) {
  if (wanted == 0) {
    body();
    return;
  }
  const char* const transport = std::getenv("STANDFAST_TRANSPORT");
  const bool fabric = transport != nullptr && std::string_view(transport) == "fabric";
  std::atomic<int> resets = 0;
  const std::jthread saboteur([&](const std::stop_token& stop) {
    constexpr int kDescriptors = 64;
    std::mt19937 random(world.rank());
    while (!stop.stop_requested()) {
      std::this_thread::sleep_for(std::chrono::microseconds(random() % 2000));
      for (int fd = 0; fd < kDescriptors; ++fd) {
        // A tether does not show what its link has carried, so these resets have to stop.
        if (fabric ? resets < wanted && random() % 16 == 0 && reset_tether(fd)
                   : reset_after(fd, least + (random() % (4 * least)))) {
          ++resets;
        }
      }
    }
  });
  for (std::array all{0}; all[0] < wanted;) {
    body();
    all[0] = resets;
    world.allreduce(all, standfast::Op::sum).value();
  }
}

}  // namespace program
