#pragma once

#include <atomic>
#include <cstdint>

#include "base/time.hpp"

namespace standfast::os {

/// Lets threads of any process sleep until its owner has news, at no cost to the owner while nobody
/// sleeps. It lies in shared memory, starts as zeros, and is no lock: a dead sleeper harms nobody.
class Doorbell {
 public:
  /// A sleeper arms the bell, looks for news once more, and only then sleeps with this ticket.
  std::uint32_t arm() { return word().fetch_or(kArmed) | kArmed; }
  void sleep(std::uint32_t ticket, Duration longest);

  /// Call after publishing the news.
  void ring() {
    // An update, not a load: it must not be ordered before the stores that published the news.
    const std::uint32_t seen = word().fetch_add(0);
    if ((seen & kArmed) != 0) wake(seen);
  }

  /// The same without waiting for the news to leave this core. It can miss one who arms the bell at
  /// that moment, so a sleeper must let `kTapSpins` pass before its last look, and keep its first
  /// sleep on a ticket short.
  void tap() {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    const std::uint32_t seen = word().load(std::memory_order_relaxed);
    if ((seen & kArmed) != 0) [[unlikely]] {
      wake(seen);
    }
  }
  static constexpr int kTapSpins = 64;

 private:
  static constexpr std::uint32_t kArmed = 1;

  std::atomic_ref<std::uint32_t> word() { return std::atomic_ref(word_); }
  void wake(std::uint32_t seen);

  std::uint32_t word_;
};

}  // namespace standfast::os
