#pragma once

#include <sys/epoll.h>

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "os/fd.hpp"
#include "transport/medium.hpp"

namespace standfast::transport::tcp {

/// Many sockets and one alarm, behind one descriptor.
class Poller {
 public:
  class Watcher {
   public:
    /// It may make the poller forget any watcher.
    virtual void on_ready() = 0;
    /// False once it needs no more of them.
    virtual bool on_checkup(Instant /*now*/) { return false; }

   protected:
    ~Watcher() = default;
  };

  static Result<std::unique_ptr<Poller>> open();
  Poller(os::Fd epoll, os::Fd alarm);

  /// Level-triggered. False leaves `errno`.
  bool watch(int fd, Watcher& watcher, std::uint32_t events);
  void change(int fd, Watcher& watcher, std::uint32_t events);
  void forget(int fd, Watcher& watcher);
  /// Gives the watcher a checkup several times a second.
  void attend(Watcher& watcher) { patients_.push_back(&watcher); }

  Medium::News poll(Instant now);
  void wake_in(Duration delay);
  [[nodiscard]] int fd() const { return epoll_.get(); }

  /// In a forked child the descriptors are still the parent's, and must be left alone.
  [[nodiscard]] bool inherited() const;

 private:
  bool control(int operation, int fd, void* tag, std::uint32_t events);

  os::Fd epoll_;
  os::Fd alarm_;
  std::uint64_t forks_;
  std::array<epoll_event, 64> batch_{};
  std::vector<Watcher*> patients_;
  Instant next_checkup_;
};

}  // namespace standfast::transport::tcp
