#pragma once

#include <ucontext.h>

#include <cstddef>
#include <functional>
#include <memory>

namespace standfast::sim {

/// Runs blocking code a piece at a time, on the caller's thread.
class Fiber {
 public:
  explicit Fiber(std::function<void()> body);
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  Fiber(Fiber&&) = delete;
  Fiber& operator=(Fiber&&) = delete;
  /// Unwinds a body that has not finished, by an exception from its `yield`.
  ~Fiber();

  /// Runs the body until it yields or returns.
  void resume();
  /// Called by the body.
  void yield();
  [[nodiscard]] bool finished() const { return finished_; }

 private:
  static void enter();
  void switch_out();

  std::function<void()> body_;
  std::unique_ptr<std::byte[]> stack_;
  ucontext_t inside_{};
  ucontext_t outside_{};
  bool started_ = false;
  bool finished_ = false;
  bool unwinding_ = false;
  const void* outer_stack_ = nullptr;  ///< For AddressSanitizer.
  std::size_t outer_bytes_ = 0;
  void* thread_ = nullptr;  ///< For ThreadSanitizer.
  void* outer_thread_ = nullptr;
};

}  // namespace standfast::sim
