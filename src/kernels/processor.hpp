// What the kernels need of the processor besides its vectors.
#pragma once

#include <cstdint>

#if !defined(__x86_64__) && !defined(__aarch64__)
#error "Standfast runs on x86-64 and AArch64"
#endif

namespace standfast::kernels {

/// Orders streaming stores before all later stores, such as the one that publishes them.
inline void fence_streaming_stores() {
#ifdef __x86_64__
  asm volatile("sfence" ::: "memory");
#endif  // On AArch64 they are ordinary stores.
}

/// While it lives, its thread rounds to nearest even, keeps subnormals and traps on nothing.
/// Writing the control register is slow, so a thread that is in that mode already only reads it.
class StandardFloatMode {
 public:
  StandardFloatMode() : callers_(read()) {
    if (differs()) write(kStandard);
  }
  StandardFloatMode(const StandardFloatMode&) = delete;
  StandardFloatMode& operator=(const StandardFloatMode&) = delete;
  ~StandardFloatMode() {
    if (differs()) write(callers_);
  }

 private:
#ifdef __x86_64__
  using Register = std::uint32_t;
  static constexpr Register kStandard = 0x1f80;
  static constexpr Register kStatusFlags = 0x3f;

  static Register read() {
    Register value = 0;
    asm volatile("stmxcsr %0" : "=m"(value));
    return value;
  }
  static void write(Register value) { asm volatile("ldmxcsr %0" : : "m"(value) : "memory"); }
#else
  using Register = std::uint64_t;
  static constexpr Register kStandard = 0;
  static constexpr Register kStatusFlags = 0;

  static Register read() {
    Register value = 0;
    asm volatile("mrs %0, fpcr" : "=r"(value));
    return value;
  }
  static void write(Register value) { asm volatile("msr fpcr, %0" : : "r"(value) : "memory"); }
#endif

  [[nodiscard]] bool differs() const { return (callers_ & ~kStatusFlags) != kStandard; }

  Register callers_;
};

}  // namespace standfast::kernels
