#include "os/biased_mutex.hpp"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <exception>
#include <thread>

#include "base/check.hpp"
#include "os/system.hpp"

namespace standfast::os {
namespace {

constexpr unsigned kVisitsToEarn = 128;  // They take longer than a revocation.

bool membarrier(int command) { return ::syscall(SYS_membarrier, command, 0, 0) == 0; }

/// Whether this process can have all its threads run a fence. Registering for that takes the kernel
/// many milliseconds, so the first call leaves it to a thread.
bool can_fence_all_threads() {
  static std::atomic<bool> asked;
  static std::atomic<bool> registered;
  if (registered || asked.exchange(true)) return registered;
  try {
    start_thread("sf-register", [] {
      registered = membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
    }).detach();
  } catch (const std::exception&) {
    // Nobody is favoured then.
  }
  return false;
}

}  // namespace

void BiasedMutex::change_holder() {
  holder_ = this_thread();
  visits_ = 0;
  if (favoured_.exchange(nullptr) == nullptr) return;
  // After it, the favourite sees that it is none, or else this thread sees that it is inside.
  SF_CHECK(membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED));
  while (inside_.load(std::memory_order_acquire)) std::this_thread::yield();
}

void BiasedMutex::lock_and_earn() {
  lock();
  if (++visits_ % kVisitsToEarn != 0 || (favourite_ != nullptr && favourite_ != holder_) ||
      !can_fence_all_threads())
    return;
  favoured_ = favourite_ = holder_;
}

}  // namespace standfast::os
