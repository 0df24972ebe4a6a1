#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "engine/engine.hpp"
#include "rank/patience.hpp"

namespace standfast::rank {

/// Shares the engine between threads. A thread that waits drives it, and a background thread does
/// when nobody waits. One mutex guards the engine and all members.
class Driver {
 public:
  struct Hooks {
    std::function<void(const wire::Complaint&)> complain;
    std::function<bool()> interrupted;  ///< May be empty.
  };

  Driver(engine::Settings settings, bool crowded, Hooks hooks);
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;
  Driver(Driver&&) = delete;
  Driver& operator=(Driver&&) = delete;
  ~Driver();

  /// `start` and `wait` in one.
  void run(engine::Operation& operation);
  void start(engine::Operation& operation);
  /// With a `limit` it may return first, and is never interrupted.
  void wait(const engine::Operation& operation, std::optional<Duration> limit = {});

  /// Calls `change` with the engine, and wakes whoever may be waiting for that.
  void with_engine(const std::function<void(engine::Engine&)>& change);

  /// The engine's `broken`, without the lock.
  [[nodiscard]] bool broken() const { return broken_; }

 private:
  using Lock = std::unique_lock<std::mutex>;

  Lock acquire();
  bool poll();
  void announce();
  void await(Lock& lock, const engine::Operation& operation, std::optional<Duration> limit);
  template <typename Done, typename AfterSleep>
  void drive(Lock& lock, Patience patience, Duration limit, Done done, AfterSleep after_sleep);
  void sleep(Lock& lock, Duration longest);
  void work_in_background();

  engine::Engine engine_;
  Rank rank_;
  bool crowded_;
  Hooks hooks_;
  AwakeClock clock_ = waiter_clock();

  std::mutex mutex_;
  std::atomic<int> contenders_ = 0;  ///< Threads that wait for the mutex.
  std::atomic<bool> broken_ = true;
  int waiters_ = 0;
  std::vector<os::Doorbell*> asleep_at_;
  bool ending_ = false;
  std::condition_variable unattended_;
  std::thread background_;
};

}  // namespace standfast::rank
