#include "standfast/wakeup.hpp"

#include <sys/eventfd.h>

#include <utility>

#include "os/fd.hpp"
#include "rank/opening.hpp"

namespace standfast {

struct Wakeup::Signal {
  void ring() const { ::eventfd_write(fd.get(), 1); }

  /// What is watched may outlive the descriptor.
  static auto ringer(const std::shared_ptr<const Signal>& signal) {
    return [wanted = std::weak_ptr(signal)](const auto&... /*outcome*/) {
      if (const std::shared_ptr<const Signal> living = wanted.lock()) living->ring();
    };
  }

  static void watch(const std::shared_ptr<const Signal>& signal, rank::Meter& meter,
                    std::uint64_t threshold) {
    meter.watch({threshold, signal->age}, ringer(signal));
    meter.stand_back();
  }

  os::Fd fd;
  std::uint64_t age = engine::Tally::next_age();  ///< So that watching a thing again adds nothing.
};

Wakeup::Wakeup(std::shared_ptr<const Signal> signal) : signal_(std::move(signal)) {}

Result<Wakeup> Wakeup::open() {
  os::Fd fd(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!fd.valid()) return os::failure("make a descriptor to wait on");
  return Wakeup(std::make_shared<const Signal>(Signal{std::move(fd)}));
}

int Wakeup::fd() const { return signal_->fd.get(); }

void Wakeup::watch(const Work& work) const {
  if (work.task_) {
    work.group_->watch(*work.task_, Signal::ringer(signal_));
  } else {
    ring();
  }
}

void Wakeup::watch(const Counter& counter, std::uint64_t threshold) const {
  Signal::watch(signal_, *counter.meter_, threshold);
}

void Wakeup::watch(const Window& window) const {
  Signal::watch(signal_, window.opening_->notices(), window.opening_->exposure().next_notice());
}

void Wakeup::ring() const { signal_->ring(); }

void Wakeup::clear() const {
  eventfd_t rings = 0;
  ::eventfd_read(fd(), &rings);
}

}  // namespace standfast
