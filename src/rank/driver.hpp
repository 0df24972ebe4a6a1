#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "engine/message.hpp"
#include "os/biased_mutex.hpp"
#include "os/system.hpp"
#include "rank/patience.hpp"

namespace standfast::rank {

/// How a rank's threads wait.
struct Manners {
  bool crowded = false;
  std::function<bool()> interrupted;  ///< May be empty.
  wire::Gauges* gauges = nullptr;     ///< A driver needs them.
};

/// Shares a machine between threads. A thread that waits drives it, and a background thread does
/// when nobody waits. One mutex guards the machine and all members but the atomics.
class Driver {
 public:
  /// How the background takes over from a caller.
  enum class Relief : std::uint8_t {
    prompt,
    /// For many small calls, each of which would otherwise wake it: while callers keep coming it
    /// only looks in every millisecond, and the links get a burst of calls in batches.
    lazy,
  };

  Driver(engine::Machine& machine, Manners manners, Relief relief = Relief::prompt)
      : machine_(machine), manners_(std::move(manners)), lazy_(relief == Relief::lazy) {}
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
    if (idle && machine_.busy()) poll();
    hand_over();
  }

  /// For a call that may need no task. Tries `attempt` for a moment, and says whether it was done.
  template <typename Attempt>
  bool hasten(bool outward, Attempt attempt) {
    const os::BiasedMutex::Visit visit(mutex_);
    engine::Haste haste = attempt();
    for (int spins = manners_.crowded ? 0 : kSpinsInHaste;
         haste == engine::Haste::not_yet && spins > 0; --spins) {
      os::relax();
      haste = attempt();
    }
    if (haste != engine::Haste::done) return false;
    outward ? flush_in_time() : flush();
    hand_over();
    return true;
  }

  /// With a `limit` it may return first, and is never interrupted.
  void wait(engine::Task& task, std::optional<Duration> limit = {});
  void wait_until_idle();
  /// Polls once, unless another thread is at it. False if nothing was done.
  bool help();
  /// The caller will not be back soon, so the background is to take over now.
  void stand_back();

  /// Calls `change`, which may use the machine, and wakes whoever may be waiting for that.
  void locked(const std::function<void()>& change);

 private:
  using Lock = std::unique_lock<os::BiasedMutex>;

  enum class Thread : std::uint8_t { caller, background };

  static constexpr int kSpinsInHaste = 32;  // Nothing else moves meanwhile.

  // An exception from the machine would leave it with a task that its owner then destroys. So a
  // process that has no memory even for an error ends, and its peers learn that it is lost.
  template <typename Submit>
  void enter(Submit& submit) noexcept {
    submit();
    flush_in_time();
  }
  bool poll() noexcept;

  Lock acquire() { return Lock(mutex_); }
  void announce();
  void flush();
  void flush_in_time();
  [[nodiscard]] bool has_work() const;
  void hand_over();
  void call_background();
  void await(Lock& lock, engine::Task& task, std::optional<Duration> limit);
  template <typename Done, typename Look>
  void drive(Lock& lock, Thread thread, Duration limit, Done done, Look look_around);
  void rest(Lock& lock, Patience patience, Duration idle, Duration left);
  static void give_way(Lock& lock);
  void sleep(Lock& lock, Duration longest);
  void work_in_background();
  void nap_while_attended();

  engine::Machine& machine_;
  Manners manners_;
  const bool lazy_;
  AwakeClock clock_ = waiter_clock();

  os::BiasedMutex mutex_;
  int waiters_ = 0;
  std::vector<os::Doorbell*> asleep_at_;
  std::pair<const os::Doorbell*, std::uint32_t> last_sleep_;  ///< With its ticket.
  unsigned burst_ = 0;  ///< Submissions in quick succession, with no poll between them.
  Duration last_submission_{};
  bool ending_ = false;
  bool background_called_ = false;  ///< It will look for work before it waits to be called again.
  std::atomic<bool> attended_ = false;  ///< A caller has come since the background last looked.
  os::Doorbell nap_{};
  std::condition_variable_any unattended_;
  std::thread background_;  ///< Started when it is first needed.
};

}  // namespace standfast::rank
