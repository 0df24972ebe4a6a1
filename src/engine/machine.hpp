// What a group's collectives and its messages have in common, for the threads that drive them.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/tally.hpp"
#include "os/doorbell.hpp"
#include "schedule/schedule.hpp"
#include "transport/mirror.hpp"
#include "wire/flight_log.hpp"
#include "wire/messages.hpp"

namespace standfast::engine {

using schedule::Place;

/// A wait this long is reported to the user, once.
inline constexpr Duration kWarnAfter = std::chrono::seconds(30);

/// The group that a machine works for, and its ties to the rank.
struct Scope {
  std::string name;
  std::vector<Rank> members;  ///< World ranks, by rank in the group.
  Place place;
  Duration timeout = kForever;  ///< For tasks that bring none.
  wire::FlightLog* log = nullptr;
  std::function<void(const wire::FromRank&)> tell;  ///< The controller. It must not call back.

  [[nodiscard]] Rank world_rank(Rank rank) const { return members[index_of(rank)]; }
};

/// Something that a caller waits for. The caller owns it, and a machine uses it until it is done.
struct Task {
  explicit Task(wire::Kind of_kind) : kind(of_kind) {}
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  Task(Task&&) = delete;
  Task& operator=(Task&&) = delete;
  virtual ~Task() = default;

  [[nodiscard]] bool is_done() const { return done_.load(std::memory_order_acquire); }
  /// Counts it, and tells its watchers. After this the owner may destroy the task.
  void release() {
    if (ties || !watchers.empty()) [[unlikely]] {
      release_and_tell();
    } else {
      done_.store(true, std::memory_order_release);
    }
  }
  [[nodiscard]] bool triggered() const { return ties && ties->trigger; }

  /// For how long it has waited. The time counts from the first call.
  Duration waited(Instant now) {
    waiting_since = waiting_since.value_or(now);
    return now - *waiting_since;
  }

  const wire::Kind kind;
  std::optional<Duration> timeout;
  Status status;
  std::uint64_t ticket = 0;  ///< In the flight log.
  std::optional<Instant> waiting_since;
  std::shared_ptr<const Ties> ties;             ///< May be null.
  std::vector<std::function<void()>> watchers;  ///< They must not wait for a machine.

 private:
  void release_and_tell();

  std::atomic<bool> done_ = false;
};

/// It never waits, and is handed its memory and the time. Its owner lets one thread in at a time.
class Machine {
 public:
  Machine() = default;
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;
  Machine(Machine&&) = delete;
  Machine& operator=(Machine&&) = delete;
  virtual ~Machine() = default;

  [[nodiscard]] virtual bool busy() const = 0;
  /// Does a bounded amount of work. False if nothing could be done.
  virtual bool poll() = 0;
  /// Wakes the peers that sleep until there is news from here.
  virtual void ring() = 0;

  /// After a poll that did nothing: the bell that the awaited news will ring. The pointer keeps it
  /// mapped.
  [[nodiscard]] virtual std::shared_ptr<os::Doorbell> doorbell() const = 0;
  /// What brings news over links, if the machine has any. Its owner flushes it after every change,
  /// and fetches when a poll has done nothing.
  [[nodiscard]] virtual transport::Mirror* mirror() const = 0;

  /// After a poll that did nothing on `core`: whether all ranks that hold it up were last seen on
  /// others, so that giving this one away would bring nothing sooner.
  [[nodiscard]] virtual bool awaits_only_other_cores(unsigned /*core*/) const { return false; }

  virtual void check_deadlines(Instant now) = 0;
  /// Its waiter has been interrupted, so the task is to end soon.
  virtual void interrupt(Task& task) = 0;
};

}  // namespace standfast::engine
