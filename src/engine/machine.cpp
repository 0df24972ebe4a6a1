#include "engine/machine.hpp"

#include <utility>

namespace standfast::engine {

void Task::release_and_tell() {
  // Once it is done, no member may be touched.
  const std::shared_ptr<const Ties> tied = std::move(ties);
  const std::vector<std::function<void()>> waiting = std::move(watchers);
  const Status outcome = status;
  if (tied && tied->remote && wire::is_write(kind) && !outcome.ok()) tied->remote->count(outcome);
  if (tied && tied->local && kind != wire::Kind::probe) {
    tied->local->count(outcome, &done_);
  } else {
    done_.store(true, std::memory_order_release);
  }
  for (const std::function<void()>& watcher : waiting) watcher();
}

}  // namespace standfast::engine
