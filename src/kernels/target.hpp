// The loops that are compiled once for each instruction set, and the choice among those sets.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <span>
#include <string_view>

#include "kernels/copy.hpp"
#include "kernels/reduce.hpp"
#include "standfast/types.hpp"

namespace standfast::kernels {

inline constexpr std::size_t kCacheLine = 64;

/// The most inputs that a loop combines in registers. A larger tree is made of several passes.
inline constexpr std::size_t kMaxFanIn = 8;

/// Where one pass writes. It reads each element before writing it, so either may be an input.
struct Destination {
  std::byte* output = nullptr;
  std::byte* echo = nullptr;
  Store store = Store::cached;  ///< Streaming stores are left for the caller to fence.
};

using Combine = void (*)(const std::byte* const* inputs, std::size_t bytes, const Destination& to);
using Divide = void (*)(const std::byte* input, std::size_t bytes, int divisor,
                        const Destination& to);

/// The loops of one operator on one type.
struct Kernel {
  std::size_t fan_in = 0;  ///< 2 or kMaxFanIn; 0 if the operator is not defined on the type.
  std::array<Combine, kMaxFanIn + 1> combine{};  ///< By the number of inputs, from 2 to `fan_in`.
  Divide divide = nullptr;                       ///< An average's last step, else null.
  /// Given a lone input twice, gives it the form of a result. Null if every input has that form.
  Combine normalize = nullptr;
};

/// One instruction set. All give the same bits, but for the payload of a NaN.
struct Target {
  std::string_view name;
  std::array<std::array<Kernel, detail::kOps.size()>, detail::kTypes.size()> kernels{};
  /// Copies whole cache lines to the start of one, with streaming stores and no fence.
  void (*stream_lines)(std::byte* to, const std::byte* from, std::size_t bytes) = nullptr;
  /// The same through the cache.
  void (*copy_lines)(std::byte* to, const std::byte* from, std::size_t bytes) = nullptr;

  [[nodiscard]] const Kernel& kernel(DataType type, Op op) const {
    return kernels[static_cast<std::size_t>(type)][static_cast<std::size_t>(op)];
  }
};

/// Those that this processor can run, the fastest first. Never empty.
std::span<const Target* const> supported_targets();

/// While it lives, best_target() is `target` on every thread, so that a test of whole collectives
/// can run on each. Scopes nest, and one thread at a time makes them.
class ScopedTarget {
 public:
  explicit ScopedTarget(const Target& target) : outer_(innermost().exchange(&target)) {}
  ScopedTarget(const ScopedTarget&) = delete;
  ScopedTarget& operator=(const ScopedTarget&) = delete;
  ~ScopedTarget() { innermost().store(outer_); }

 private:
  friend const Target& best_target();

  static std::atomic<const Target*>& innermost() {
    static std::atomic<const Target*> target = supported_targets().front();
    return target;
  }

  const Target* outer_;
};

/// The fastest, unless a ScopedTarget lives. Targets are constants, so the load orders nothing.
inline const Target& best_target() {
  return *ScopedTarget::innermost().load(std::memory_order_relaxed);
}

/// The same as the functions without a target, which use the best.
void reduce(const Target& target, const Reduction& reduction);
void copy(const Target& target, std::byte* to, const std::byte* from, std::size_t bytes,
          Store store);

}  // namespace standfast::kernels
