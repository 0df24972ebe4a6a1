#include "os/doorbell.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <ctime>

namespace standfast::os {

void Doorbell::sleep(std::uint32_t ticket, Duration longest) {
  const auto whole = std::chrono::floor<std::chrono::seconds>(longest);
  const timespec limit{whole.count(), (longest - whole).count()};
  ::syscall(SYS_futex, &word_, FUTEX_WAIT, ticket, &limit, nullptr, 0);
}

void Doorbell::wake(std::uint32_t seen) {
  word().compare_exchange_strong(seen, seen + 1);  // Disarms it, and voids every ticket.
  ::syscall(SYS_futex, &word_, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
}

}  // namespace standfast::os
