#include "rank/driver.hpp"

#include <algorithm>
#include <exception>
#include <utility>

#include "os/cores.hpp"
#include "os/system.hpp"
#include "rank/waiting.hpp"

namespace standfast::rank {
namespace {

constexpr Duration kShortestSleep = std::chrono::milliseconds(5);
constexpr unsigned kMovesUnwatched = 64;
constexpr int kSpinsInFetch = 25;  // A look at the links is a system call, and takes as long.
constexpr int kSpinsForOtherCores = 100;  // The time of a few switches between processes.
constexpr Duration kNap = std::chrono::milliseconds(1);
constexpr int kPollsAfterNap = 16;

constexpr Duration kBurstGap = std::chrono::microseconds(20);  // A longer pause ends a burst.
constexpr unsigned kPromptInBurst = 4;  // So many go out at once, and the rest in batches.
constexpr unsigned kBatch = 32;

void show(std::optional<Waiting>& waiting, wire::Gauges& gauges, bool caller, Duration began,
          Duration now) {
  if (!waiting)
    waiting.emplace(gauges, caller ? std::optional(wire::Awaited::operation) : std::nullopt, began);
  waiting->count(now);
}

}  // namespace

Driver::~Driver() {
  if (!background_.joinable()) return;
  locked([&] { ending_ = true; });
  unattended_.notify_one();
  stand_back();
  background_.join();
}

void Driver::wait(engine::Task& task, std::optional<Duration> limit) {
  if (task.is_done()) return;
  Lock lock = acquire();
  await(lock, task, limit);
}

void Driver::wait_until_idle() {
  Lock lock = acquire();
  ++waiters_;
  drive(lock, Thread::caller, kForever, [&] { return !machine_.busy(); }, [] {});
  --waiters_;
}

bool Driver::help() {
  if (mutex_.contended()) return false;
  const Lock lock(mutex_, std::try_to_lock);
  if (!lock.owns_lock() || !has_work()) return false;
  attended_.store(lazy_, std::memory_order_relaxed);
  return poll();
}

void Driver::stand_back() {
  attended_ = false;
  nap_.ring();
}

void Driver::locked(const std::function<void()>& change) {
  const Lock lock = acquire();
  change();
  announce();
  if (lazy_) call_background();
}

bool Driver::poll() noexcept {
  if (std::exchange(burst_, 0) > kPromptInBurst) flush();
  bool moved = machine_.poll();
  if (transport::Mirror* mirror = machine_.mirror(); !moved && mirror != nullptr && mirror->fetch())
    moved = machine_.poll();
  if (moved) announce();
  return moved;
}

/// Wakes the peers that sleep until this rank has news, and this rank's own sleepers.
void Driver::announce() {
  machine_.ring();
  flush();
  for (os::Doorbell* doorbell : asleep_at_) doorbell->ring();
}

void Driver::flush() {
  if (transport::Mirror* mirror = machine_.mirror()) mirror->flush();
}

void Driver::flush_in_time() {
  if (!lazy_ || machine_.mirror() == nullptr) {
    flush();
    return;
  }
  if (os::monotonic_time() - last_submission_ > kBurstGap) burst_ = 0;
  if (++burst_ <= kPromptInBurst || burst_ % kBatch == 0) flush();
  last_submission_ = os::monotonic_time();
}

bool Driver::has_work() const { return machine_.busy() || burst_ > kPromptInBurst; }

/// Has someone else go on with what is pending. A submission may also have completed the task of a
/// thread that sleeps.
void Driver::hand_over() {
  for (os::Doorbell* doorbell : asleep_at_) doorbell->ring();
  attended_.store(lazy_, std::memory_order_relaxed);
  call_background();
}

void Driver::call_background() {
  if (waiters_ > 0 || ending_ || !has_work() || background_called_) return;
  try {
    if (!background_.joinable())
      background_ = os::start_thread("sf-progress", [this] { work_in_background(); });
  } catch (const std::exception&) {
    // With no thread to be had, tasks progress only while a caller waits for one.
  }
  background_called_ = background_.joinable();
  unattended_.notify_one();
}

void Driver::await(Lock& lock, engine::Task& task, std::optional<Duration> limit) {
  bool asking = !limit && manners_.interrupted;
  const auto look_for_interrupt = [&] {
    if (!asking || task.is_done()) return;
    lock.unlock();
    asking = !manners_.interrupted();
    lock = acquire();
    if (!asking && !task.is_done()) machine_.interrupt(task);
  };
  ++waiters_;
  drive(
      lock, Thread::caller, limit.value_or(kForever), [&] { return task.is_done(); },
      look_for_interrupt);
  --waiters_;
  hand_over();
}

/// Every so often, however busy the machine is, it looks at deadlines and calls `look_around`.
template <typename Done, typename Look>
void Driver::drive(Lock& lock, Thread thread, Duration limit, Done done, Look look_around) {
  const bool caller = thread == Thread::caller;
  const Patience patience =
      caller ? Patience::of_caller(manners_.crowded) : Patience::of_background(manners_.crowded);
  const bool shown = caller || !lazy_;  // Nobody needs a message yet that no caller waits for.
  std::optional<Waiting> waiting;
  // The clock is read only once spinning has not helped, or after much work.
  std::optional<Duration> began;
  std::optional<Duration> idle_since;
  Duration looked{};  // Since it began.
  int spins = 0;
  unsigned moves = 0;
  while (!done()) {
    if (mutex_.contended()) [[unlikely]] {
      give_way(lock);
      if (done()) return;
    }
    const bool moved = poll();
    if (moved) {
      spins = 0;
      idle_since.reset();
      if (++moves % kMovesUnwatched != 0) continue;
    } else if (spins < patience.spins || (spins < kSpinsForOtherCores &&
                                          machine_.awaits_only_other_cores(os::current_core()))) {
      spins += machine_.mirror() != nullptr ? kSpinsInFetch : 1;
      os::relax();
      continue;
    }
    const Duration now = os::monotonic_time();
    began = began.value_or(now);
    const Duration elapsed = now - *began;
    if (shown && elapsed >= patience.yielding) show(waiting, *manners_.gauges, caller, *began, now);
    if (elapsed >= limit || elapsed - looked >= kShortestSleep) {
      machine_.check_deadlines(clock_.advance(now));
      if (elapsed >= limit) return;
      looked = elapsed;
      look_around();
    } else if (!moved) {
      idle_since = idle_since.value_or(now);
      rest(lock, patience, now - *idle_since, limit - elapsed);
    }
  }
}

void Driver::rest(Lock& lock, Patience patience, Duration idle, Duration left) {
  if (idle < patience.yielding) {
    give_way(lock);
  } else {
    sleep(lock, std::min(left, std::clamp(idle / 4, kShortestSleep, kLongestSleep)));
  }
}

void Driver::give_way(Lock& lock) {
  lock.unlock();
  std::this_thread::yield();
  lock.mutex()->lock_patiently();
  lock = Lock(*lock.mutex(), std::adopt_lock);
}

void Driver::sleep(Lock& lock, Duration longest) {
  const std::shared_ptr<os::Doorbell> doorbell = machine_.doorbell();
  const std::uint32_t ticket = doorbell->arm();
  if (const std::pair<const os::Doorbell*, std::uint32_t> next(doorbell.get(), ticket);
      std::exchange(last_sleep_, next) != next) {
    for (int spins = 0; spins < os::Doorbell::kTapSpins; ++spins) os::relax();
    longest = std::min(longest, kShortestSleep);
  }
  if (poll() || machine_.doorbell() != doorbell) return;
  if (transport::Mirror* mirror = machine_.mirror()) mirror->hand_over();

  asleep_at_.push_back(doorbell.get());
  lock.unlock();
  doorbell->sleep(ticket, longest);
  lock = acquire();
  asleep_at_.erase(std::ranges::find(asleep_at_, doorbell.get()));
}

void Driver::work_in_background() {
  const auto needed = [&] { return has_work() && waiters_ == 0; };
  Lock lock(mutex_);
  while (!ending_) {
    unattended_.wait(lock, [&] { return background_called_ = ending_ || needed(); });
    drive(
        lock, Thread::background, kForever, [&] { return ending_ || attended_ || !needed(); },
        [] {});
    if (!attended_) continue;
    lock.unlock();
    nap_while_attended();
    lock = acquire();
  }
}

/// Callers who never wait do not poll, so it does that for them now and then.
void Driver::nap_while_attended() {
  for (std::uint32_t ticket = nap_.arm(); attended_.exchange(false); ticket = nap_.arm()) {
    nap_.sleep(ticket, kNap);
    const Lock lock(mutex_, std::try_to_lock);
    if (!lock.owns_lock()) continue;
    if (ending_) return;
    for (int polls = 0; polls < kPollsAfterNap && has_work() && poll(); ++polls) {
    }
    machine_.check_deadlines(clock_.advance(os::monotonic_time()));
  }
}

}  // namespace standfast::rank
