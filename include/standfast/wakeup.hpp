// Waiting in a program's own event loop.
#pragma once

#include <cstdint>
#include <memory>

#include "standfast/counter.hpp"
#include "standfast/error.hpp"
#include "standfast/export.hpp"
#include "standfast/window.hpp"
#include "standfast/work.hpp"

namespace standfast {

/// A file descriptor for epoll, poll or select. A `watch` makes it readable once, when waiting for
/// that thing would return: at once if it would already, so no wake-up is lost. When it is
/// readable, call `clear`, and then test what was watched. Copies are the same, and any thread may
/// call.
class STANDFAST_API Wakeup {
 public:
  static Result<Wakeup> open();

  [[nodiscard]] int fd() const;

  void watch(const Work& work) const;
  void watch(const Counter& counter, std::uint64_t threshold) const;
  /// For the window's next notice.
  void watch(const Window& window) const;

  /// Makes it readable now, as a failure handler may.
  void ring() const;
  void clear() const;

 private:
  struct Signal;
  explicit Wakeup(std::shared_ptr<const Signal> signal);

  std::shared_ptr<const Signal> signal_;
};

}  // namespace standfast
