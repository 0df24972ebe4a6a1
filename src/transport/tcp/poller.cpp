#include "transport/tcp/poller.hpp"

#include <sys/timerfd.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "os/system.hpp"

namespace standfast::transport::tcp {
namespace {

constexpr Duration kCheckupPeriod = std::chrono::milliseconds(100);

}  // namespace

Result<std::unique_ptr<Poller>> Poller::open() {
  os::Fd epoll(::epoll_create1(EPOLL_CLOEXEC));
  if (!epoll.valid()) return os::failure("watch sockets");
  os::Fd alarm(::timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC));
  if (!alarm.valid()) return os::failure("make a timer");
  auto poller = std::make_unique<Poller>(std::move(epoll), std::move(alarm));
  if (!poller->control(EPOLL_CTL_ADD, poller->alarm_.get(), poller.get(), EPOLLIN)) {
    return os::failure("watch a timer");
  }
  return poller;
}

Poller::Poller(os::Fd epoll, os::Fd alarm)
    : epoll_(std::move(epoll)), alarm_(std::move(alarm)), forks_(os::fork_count()) {}

bool Poller::inherited() const { return os::fork_count() != forks_; }

bool Poller::control(int operation, int fd, void* tag, std::uint32_t events) {
  epoll_event wish{};
  wish.events = events;
  wish.data.ptr = tag;
  return !inherited() && ::epoll_ctl(epoll_.get(), operation, fd, &wish) == 0;
}

bool Poller::watch(int fd, Watcher& watcher, std::uint32_t events) {
  return control(EPOLL_CTL_ADD, fd, &watcher, events);
}

void Poller::change(int fd, Watcher& watcher, std::uint32_t events) {
  control(EPOLL_CTL_MOD, fd, &watcher, events);
}

void Poller::forget(int fd, Watcher& watcher) {
  control(EPOLL_CTL_DEL, fd, nullptr, 0);  // Closing is not enough if a forked child has a copy.
  for (epoll_event& event : batch_) {
    if (event.data.ptr == &watcher) event.data.ptr = nullptr;
  }
  std::erase(patients_, &watcher);
}

Medium::News Poller::poll(Instant now) {
  if (now >= next_checkup_) {
    next_checkup_ = now + kCheckupPeriod;
    std::erase_if(patients_, [&](Watcher* patient) { return !patient->on_checkup(now); });
  }
  Medium::News news;
  const int count = ::epoll_wait(epoll_.get(), batch_.data(), static_cast<int>(batch_.size()), 0);
  for (int index = 0; index < count; ++index) {
    void* const tag = batch_[static_cast<std::size_t>(index)].data.ptr;
    if (tag == this) {
      std::uint64_t rings = 0;
      news.alarm = ::read(alarm_.get(), &rings, sizeof rings) > 0;
    } else if (tag != nullptr) {
      news.links = true;
      static_cast<Watcher*>(tag)->on_ready();
    }
  }
  return news;
}

void Poller::wake_in(Duration delay) {
  if (inherited()) return;
  delay = std::max(delay, Duration(1));  // Zero would turn it off.
  itimerspec when{};
  when.it_value.tv_sec = delay / std::chrono::seconds(1);
  when.it_value.tv_nsec = (delay % std::chrono::seconds(1)).count();
  ::timerfd_settime(alarm_.get(), 0, &when, nullptr);
}

}  // namespace standfast::transport::tcp
