#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "engine/machine.hpp"
#include "rank/patience.hpp"

namespace standfast::rank {

/// How a rank's threads wait.
struct Manners {
  bool crowded = false;
  std::function<bool()> interrupted;  ///< May be empty.
};

/// Shares a machine between threads. A thread that waits drives it, and a background thread does
/// when nobody waits. One mutex guards the machine and all members.
class Driver {
 public:
  Driver(engine::Machine& machine, Manners manners)
      : machine_(machine), manners_(std::move(manners)) {}
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;
  Driver(Driver&&) = delete;
  Driver& operator=(Driver&&) = delete;
  ~Driver();

  /// Calls `submit`, which gives the task to the machine, and waits.
  template <typename Submit>
  void run(engine::Task& task, Submit submit) {
    Lock lock = acquire();
    enter(submit);
    await(lock, task, std::nullopt);
  }

  /// Calls `submit`, and leaves the task to the background.
  template <typename Submit>
  void start(Submit submit) {
    const Lock lock = acquire();
    const bool idle = !machine_.busy();
    enter(submit);
    if (idle) poll();
    hand_over();
  }

  /// With a `limit` it may return first, and is never interrupted.
  void wait(engine::Task& task, std::optional<Duration> limit = {});
  void wait_until_idle();

  /// Calls `change`, which may use the machine, and wakes whoever may be waiting for that.
  void locked(const std::function<void()>& change);

 private:
  using Lock = std::unique_lock<std::mutex>;

  // An exception from the machine would leave it with a task that its owner then destroys. So a
  // process that has no memory even for an error ends, and its peers learn that it is lost.
  template <typename Submit>
  void enter(Submit& submit) noexcept {
    submit();
    flush();
  }
  bool poll() noexcept;

  Lock acquire();
  void announce();
  void flush();
  void hand_over();
  void await(Lock& lock, engine::Task& task, std::optional<Duration> limit);
  template <typename Done, typename Look>
  void drive(Lock& lock, Patience patience, Duration limit, Done done, Look look_around);
  void rest(Lock& lock, Patience patience, Duration idle, Duration left);
  static void give_way(Lock& lock);
  void sleep(Lock& lock, Duration longest);
  void work_in_background();

  engine::Machine& machine_;
  Manners manners_;
  AwakeClock clock_ = waiter_clock();

  std::mutex mutex_;
  std::atomic<int> contenders_ = 0;  ///< Threads that wait for the mutex.
  int waiters_ = 0;
  std::vector<os::Doorbell*> asleep_at_;
  bool ending_ = false;
  std::condition_variable unattended_;
  std::thread background_;  ///< Started when it is first needed.
};

}  // namespace standfast::rank
