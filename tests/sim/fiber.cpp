#include "sim/fiber.hpp"

#include <utility>

// Null unless their sanitizer is in the program. It must be told of each change of stack.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" [[gnu::weak]] void __sanitizer_start_switch_fiber(void**, const void*, std::size_t);
extern "C" [[gnu::weak]] void __sanitizer_finish_switch_fiber(void*, const void**, std::size_t*);
extern "C" [[gnu::weak]] void* __tsan_get_current_fiber();
extern "C" [[gnu::weak]] void* __tsan_create_fiber(unsigned);
extern "C" [[gnu::weak]] void __tsan_destroy_fiber(void*);
extern "C" [[gnu::weak]] void __tsan_switch_to_fiber(void*, unsigned);
// NOLINTEND(readability-identifier-naming)

namespace standfast::sim {
namespace {

constexpr std::size_t kStackBytes = 256 * 1024;

struct Unwind {};

thread_local Fiber* entering = nullptr;

void leave_for(void** saved, const void* stack, std::size_t bytes) {
  if (__sanitizer_start_switch_fiber != nullptr)
    __sanitizer_start_switch_fiber(saved, stack, bytes);
}

void arrive(void* saved, const void** left, std::size_t* bytes) {
  if (__sanitizer_finish_switch_fiber != nullptr)
    __sanitizer_finish_switch_fiber(saved, left, bytes);
}

}  // namespace

Fiber::Fiber(std::function<void()> body)
    : body_(std::move(body)), stack_(std::make_unique_for_overwrite<std::byte[]>(kStackBytes)) {
  getcontext(&inside_);
  inside_.uc_stack.ss_sp = stack_.get();
  inside_.uc_stack.ss_size = kStackBytes;
  makecontext(&inside_, enter, 0);
  if (__tsan_create_fiber != nullptr) thread_ = __tsan_create_fiber(0);
}

Fiber::~Fiber() {
  unwinding_ = true;
  if (started_ && !finished_) resume();
  if (thread_ != nullptr) __tsan_destroy_fiber(thread_);
}

void Fiber::resume() {
  started_ = true;
  entering = this;
  void* saved = nullptr;
  leave_for(&saved, stack_.get(), kStackBytes);
  if (thread_ != nullptr) {
    outer_thread_ = __tsan_get_current_fiber();
    __tsan_switch_to_fiber(thread_, 0);
  }
  swapcontext(&outside_, &inside_);
  arrive(saved, nullptr, nullptr);
}

void Fiber::yield() {
  switch_out();
  if (unwinding_) throw Unwind{};
}

void Fiber::switch_out() {
  void* saved = nullptr;
  leave_for(finished_ ? nullptr : &saved, outer_stack_, outer_bytes_);
  if (thread_ != nullptr) __tsan_switch_to_fiber(outer_thread_, 0);
  swapcontext(&inside_, &outside_);
  arrive(saved, &outer_stack_, &outer_bytes_);
}

void Fiber::enter() {
  Fiber& self = *entering;
  arrive(nullptr, &self.outer_stack_, &self.outer_bytes_);
  try {
    self.body_();
  } catch (const Unwind&) {
    // The fiber is being destroyed.
  }
  self.finished_ = true;
  self.switch_out();
}

}  // namespace standfast::sim
