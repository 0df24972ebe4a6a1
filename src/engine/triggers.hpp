#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "engine/machine.hpp"

namespace standfast::engine {

/// A machine's tasks that wait for a counter. They fire in the order of their thresholds, on
/// whichever thread counts, and the machine picks them up. It must be empty when it is destroyed.
class Triggers {
 public:
  struct Fired {
    Task* task;
    Status status;  ///< Unless it is a success, why the task cannot start.
  };

  /// For a task that is `triggered`. `bell` is rung when it fires.
  void hold(Task& task, std::shared_ptr<os::Doorbell> bell);
  [[nodiscard]] bool any() const { return !held_.empty(); }
  [[nodiscard]] bool holds(const Task& task) const { return held_.contains(&task); }
  /// The oldest first.
  [[nodiscard]] std::vector<Task*> all() const;

  /// Lets go of a task that has fired.
  std::optional<Fired> next();
  /// False if it was not held.
  bool drop(Task& task);
  /// Fires those that have waited for too long. `timeout` is for tasks that bring none.
  void check_deadlines(Instant now, Duration timeout);

 private:
  void fire(Task& task, const Status& status);

  std::map<Task*, Tally::Watch, std::less<>> held_;
  std::mutex mutex_;  ///< Guards the members below.
  std::deque<Fired> fired_;
  std::atomic<bool> stirred_ = false;
};

}  // namespace standfast::engine
