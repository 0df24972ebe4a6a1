#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "standfast/error.hpp"

namespace standfast::engine {

/// The state of a Counter. Any thread may call, under any lock: under its own mutex it calls only
/// watchers.
class Tally {
 public:
  struct Reading {
    std::uint64_t value = 0;
    std::uint64_t errors = 0;
  };
  /// Orders watches by threshold, and then by age.
  using Watch = std::pair<std::uint64_t, std::uint64_t>;
  /// Gets the outcome of a wait. It must not call a tally or wait for a machine.
  using Watcher = std::function<void(const Status&)>;

  [[nodiscard]] Reading read() const;
  /// How a wait for the threshold ends, or nothing while it goes on.
  [[nodiscard]] std::optional<Status> outcome(std::uint64_t threshold) const;
  /// False if there is no outcome yet. It takes no lock.
  [[nodiscard]] bool may_end(std::uint64_t threshold) const {
    return value_.load(std::memory_order_relaxed) >= threshold ||
           troubled_.load(std::memory_order_relaxed);
  }

  void add(std::uint64_t amount);
  /// Counts one operation. Whoever sees the count sees `done`, and the other way round.
  void count(const Status& status, std::atomic<bool>* done = nullptr);
  void set(Reading reading);

  /// What `source` was to count may never come, which ends waits, though no operation has failed.
  void doom(const void* source, const Error& cause);
  void absolve(const void* source);

  /// A number for a Watch that is greater than all before.
  static std::uint64_t next_age();
  /// Calls the watcher once, when there is an outcome. It replaces one with the same Watch.
  void watch(Watch watch, Watcher watcher);
  /// On return the watcher is not running, and never will. False if it has run.
  bool unwatch(Watch watch);

 private:
  [[nodiscard]] const Error* trouble() const;
  void announce();

  mutable std::mutex mutex_;  ///< Guards all members.
  std::atomic<std::uint64_t> value_ = 0;
  std::atomic<bool> troubled_ = false;
  std::uint64_t errors_ = 0;
  std::optional<Error> first_error_;
  std::map<const void*, Error> dooms_;
  std::map<Watch, Watcher> watchers_;
};

/// The counters that an operation counts on, and the one that it waits for. Each may be null.
struct Ties {
  std::shared_ptr<Tally> local;
  std::shared_ptr<Tally> remote;
  std::shared_ptr<Tally> trigger;
  std::uint64_t threshold = 0;
};

}  // namespace standfast::engine
