#include "rank/driver.hpp"

#include <algorithm>
#include <utility>

#include "os/system.hpp"

namespace standfast::rank {
namespace {

constexpr Duration kShortestSleep = std::chrono::milliseconds(5);

}  // namespace

Driver::Driver(engine::Settings settings, bool crowded, Hooks hooks)
    : engine_(settings),
      rank_(settings.place.rank),
      crowded_(crowded),
      hooks_(std::move(hooks)),
      background_(os::start_thread("sf-progress", [this] { work_in_background(); })) {}

Driver::~Driver() {
  with_engine([&](engine::Engine&) { ending_ = true; });
  unattended_.notify_one();
  background_.join();
}

void Driver::run(engine::Operation& operation) {
  Lock lock = acquire();
  engine_.submit(operation);
  await(lock, operation, std::nullopt);
}

void Driver::start(engine::Operation& operation) {
  const Lock lock = acquire();
  const bool idle = !engine_.busy();
  engine_.submit(operation);
  if (idle) poll();
  if (engine_.busy() && waiters_ == 0) unattended_.notify_one();
}

void Driver::wait(const engine::Operation& operation, std::optional<Duration> limit) {
  if (operation.is_done()) return;
  Lock lock = acquire();
  await(lock, operation, limit);
}

void Driver::with_engine(const std::function<void(engine::Engine&)>& change) {
  const Lock lock = acquire();
  change(engine_);
  broken_ = engine_.broken();
  announce();
}

Driver::Lock Driver::acquire() {
  Lock lock(mutex_, std::try_to_lock);
  if (!lock.owns_lock()) [[unlikely]] {
    ++contenders_;
    lock.lock();
    --contenders_;
  }
  return lock;
}

bool Driver::poll() {
  const bool moved = engine_.poll();
  if (moved) announce();
  return moved;
}

/// Wakes the peers that sleep until this rank has news, and this rank's own sleepers.
void Driver::announce() {
  if (engine_.view() == ViewId{}) return;
  engine_.board().panel(rank_).doorbell.ring();
  for (os::Doorbell* doorbell : asleep_at_) doorbell->ring();
}

void Driver::await(Lock& lock, const engine::Operation& operation, std::optional<Duration> limit) {
  bool asking = !limit && hooks_.interrupted;
  const auto look_for_interrupt = [&] {
    if (!asking || operation.is_done()) return;
    lock.unlock();
    asking = !hooks_.interrupted();
    lock = acquire();
    // The operation cannot just be dropped: it gets its outcome from the verdict, like any other.
    if (const auto complaint = asking ? std::nullopt : engine_.interrupt())
      hooks_.complain(*complaint);
  };
  ++waiters_;
  drive(
      lock, Patience::of_caller(crowded_), limit.value_or(kForever),
      [&] { return operation.is_done(); }, look_for_interrupt);
  if (--waiters_ == 0 && engine_.busy()) unattended_.notify_one();
}

template <typename Done, typename AfterSleep>
void Driver::drive(Lock& lock, Patience patience, Duration limit, Done done,
                   AfterSleep after_sleep) {
  // The clock is read only once spinning has not helped.
  std::optional<Duration> began;
  std::optional<Duration> idle_since;
  int spins = 0;
  while (!done()) {
    if (contenders_.load(std::memory_order_relaxed) > 0) [[unlikely]] {
      lock.unlock();
      std::this_thread::yield();
      lock.lock();
      if (done()) return;
    }
    if (poll()) {
      spins = 0;
      idle_since.reset();
      continue;
    }
    if (spins < patience.spins) {
      ++spins;
      os::relax();
      continue;
    }
    const Duration now = os::monotonic_time();
    began = began.value_or(now);
    idle_since = idle_since.value_or(now);
    const Duration idle = now - *idle_since;
    const Duration left = limit - (now - *began);
    if (left <= Duration::zero()) return;
    if (idle < patience.yielding) {
      lock.unlock();
      std::this_thread::yield();
      lock = acquire();
      continue;
    }
    if (const auto complaint = engine_.check_deadlines(clock_.advance(now)))
      hooks_.complain(*complaint);
    sleep(lock, std::min(left, std::clamp(idle / 4, kShortestSleep, kLongestSleep)));
    if (idle >= kShortestSleep) after_sleep();
  }
}

void Driver::sleep(Lock& lock, Duration longest) {
  const transport::Board board = engine_.board();  // Keeps the bell mapped through a view change.
  const Rank blocker = engine_.blocker();
  os::Doorbell& doorbell = board.panel(blocker).doorbell;
  const std::uint32_t ticket = doorbell.arm();
  if (poll() || engine_.blocker() != blocker) return;

  asleep_at_.push_back(&doorbell);
  lock.unlock();
  doorbell.sleep(ticket, longest);
  lock = acquire();
  asleep_at_.erase(std::ranges::find(asleep_at_, &doorbell));
}

void Driver::work_in_background() {
  const auto needed = [&] { return engine_.busy() && waiters_ == 0; };
  Lock lock(mutex_);
  while (!ending_) {
    unattended_.wait(lock, [&] { return ending_ || needed(); });
    drive(
        lock, Patience::of_background(crowded_), kForever, [&] { return ending_ || !needed(); },
        [] {});
  }
}

}  // namespace standfast::rank
