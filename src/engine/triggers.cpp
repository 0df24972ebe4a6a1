#include "engine/triggers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"

namespace standfast::engine {

void Triggers::hold(Task& task, std::shared_ptr<os::Doorbell> bell) {
  const Tally::Watch watch{task.ties->threshold, Tally::next_age()};
  held_.emplace(&task, watch);
  task.ties->trigger->watch(watch, [this, &task, bell = std::move(bell)](const Status& status) {
    if (status.ok()) {
      fire(task, status);
    } else {
      const Error& error = status.error();
      fire(task, Error(error.kind(), "its trigger failed: " + error.message(), error.ranks()));
    }
    bell->ring();
  });
}

std::vector<Task*> Triggers::all() const {
  std::vector<Task*> tasks;
  tasks.reserve(held_.size());
  for (const auto& [task, watch] : held_) tasks.push_back(task);
  std::ranges::sort(tasks, {}, [&](Task* task) { return held_.at(task).second; });
  return tasks;
}

void Triggers::fire(Task& task, const Status& status) {
  const std::scoped_lock lock(mutex_);
  fired_.push_back({&task, status});
  stirred_ = true;
}

std::optional<Triggers::Fired> Triggers::next() {
  if (!stirred_) return std::nullopt;
  const std::scoped_lock lock(mutex_);
  stirred_ = fired_.size() > 1;
  if (fired_.empty()) return std::nullopt;
  Fired first = std::move(fired_.front());
  fired_.pop_front();
  held_.erase(first.task);
  first.task->waiting_since.reset();
  return first;
}

bool Triggers::drop(Task& task) {
  const auto entry = held_.extract(&task);
  if (entry.empty()) return false;
  task.ties->trigger->unwatch(entry.mapped());
  const std::scoped_lock lock(mutex_);
  std::erase_if(fired_, [&](const Fired& each) { return each.task == &task; });
  return true;
}

void Triggers::check_deadlines(Instant now, Duration timeout) {
  for (const auto& [task, watch] : held_) {
    const Duration allowed = task->timeout.value_or(timeout);
    Tally& trigger = *task->ties->trigger;
    if (task->waited(now) < allowed || !trigger.unwatch(watch)) continue;
    fire(*task, Error(ErrorKind::timeout,
                      fmt::format("its trigger's counter had reached {} of {} after {}",
                                  trigger.read().value, watch.first, name_duration(allowed))));
  }
}

}  // namespace standfast::engine
