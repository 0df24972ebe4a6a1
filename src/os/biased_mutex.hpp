#pragma once

#include <atomic>
#include <mutex>

namespace standfast::os {

/// A mutex that one thread, once it has long been the only user, can enter with plain loads and
/// stores. An atomic instruction would wait until all earlier stores have left the core, and a
/// store to a line that another core polls takes a whole trip between the two.
///
/// Any other thread first takes the favour away, and pays for both with a system call.
class BiasedMutex {
 public:
  /// Holds the mutex in either way, for a short time.
  class Visit {
   public:
    explicit Visit(BiasedMutex& mutex) : mutex_(mutex), favoured_(mutex.enter()) {
      if (!favoured_) mutex_.lock_and_earn();
    }
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;
    Visit(Visit&&) = delete;
    Visit& operator=(Visit&&) = delete;
    ~Visit() { favoured_ ? mutex_.leave() : mutex_.unlock(); }

   private:
    BiasedMutex& mutex_;
    bool favoured_;
  };

  void lock() {
    if (try_lock()) return;
    ++contenders_;
    lock_patiently();
    --contenders_;
  }
  /// Does not count as contending.
  void lock_patiently() {
    mutex_.lock();
    note_holder();
  }
  bool try_lock() {
    if (!mutex_.try_lock()) return false;
    note_holder();
    return true;
  }
  void unlock() { mutex_.unlock(); }

  /// Whether another thread waits for it.
  [[nodiscard]] bool contended() const { return contenders_.load(std::memory_order_relaxed) > 0; }

 private:
  using Thread = const void*;
  static Thread this_thread() { return __builtin_thread_pointer(); }

  bool enter() {
    if (favoured_.load(std::memory_order_relaxed) != this_thread()) return false;
    inside_.store(true, std::memory_order_relaxed);
    std::atomic_signal_fence(
        std::memory_order_seq_cst);  // Who takes the favour makes it a real one.
    if (favoured_.load(std::memory_order_relaxed) != nullptr) return true;
    leave();
    return false;
  }
  void leave() { inside_.store(false, std::memory_order_release); }

  void note_holder() {
    if (holder_ != this_thread()) [[unlikely]] {
      change_holder();
    }
  }
  void change_holder();
  void lock_and_earn();

  std::atomic<Thread> favoured_ = nullptr;  ///< It changes only under the mutex.
  std::atomic<int> contenders_ = 0;
  std::atomic<bool> inside_ = false;  ///< Only the favourite writes it.

  std::mutex mutex_;            ///< Guards the members below too.
  Thread holder_ = nullptr;     ///< The last.
  unsigned visits_ = 0;         ///< Its own, since another thread was here.
  Thread favourite_ = nullptr;  ///< For good: a former one might still be about to write `inside_`.
};

}  // namespace standfast::os
