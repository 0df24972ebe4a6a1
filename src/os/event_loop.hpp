#pragma once

#include <functional>
#include <memory>

#include "base/time.hpp"

namespace standfast::os {

/// Calls back on the thread that runs it. Only `post` may be called from another.
class EventLoop {
 public:
  using Callback = std::function<void()>;

  EventLoop();
  EventLoop(const EventLoop&) = delete;
  EventLoop& operator=(const EventLoop&) = delete;
  EventLoop(EventLoop&&) = delete;
  EventLoop& operator=(EventLoop&&) = delete;
  ~EventLoop();

  /// Each time, until `forget`.
  void on_readable(int fd, Callback callback);
  /// Once, unless `forget` comes first.
  void when_writable(int fd, Callback callback);
  /// Call it before closing a descriptor that was watched.
  void forget(int fd);

  void after(Duration delay, Callback callback);
  void post(Callback callback);

  void run();
  void stop();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace standfast::os
