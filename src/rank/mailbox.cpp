#include "rank/mailbox.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "os/system.hpp"
#include "rank/patience.hpp"

namespace standfast::rank {

void Mailbox::put(wire::ToRank message) {
  const std::scoped_lock lock(mutex_);
  messages_.push_back(std::move(message));
  news_.notify_all();
}

Result<wire::ToRank> Mailbox::await(const std::function<bool(const wire::ToRank&)>& wanted,
                                    Duration timeout, bool interruptible) {
  AwakeClock clock = waiter_clock();
  std::unique_lock lock(mutex_);
  for (;;) {
    if (const auto found = std::ranges::find_if(messages_, wanted); found != messages_.end()) {
      wire::ToRank message = std::move(*found);
      messages_.erase(found);
      return message;
    }
    if (closed_) return *closed_;
    const Duration left = timeout - clock.advance(os::monotonic_time()).time_since_epoch();
    if (left <= Duration::zero()) {
      return Error(ErrorKind::timeout, "nothing came within " + name_duration(timeout));
    }
    if (news_.wait_for(lock, std::min(left, kLongestSleep)) == std::cv_status::timeout &&
        interruptible && interrupted_) {
      lock.unlock();
      if (interrupted_()) return Error(ErrorKind::aborted, "the wait was interrupted");
      lock.lock();
    }
  }
}

void Mailbox::close(const Error& cause) {
  const std::scoped_lock lock(mutex_);
  closed_ = cause;
  news_.notify_all();
}

}  // namespace standfast::rank
