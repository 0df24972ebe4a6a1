// The loops that are compiled once for each instruction set, and the choice among those sets.
#pragma once

#include <array>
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
};

/// One instruction set. All give the same bits, but for the payload of a NaN.
struct Target {
  std::string_view name;
  std::array<std::array<Kernel, detail::kOps.size()>, detail::kTypes.size()> kernels{};
  /// Copies whole cache lines to the start of one, with streaming stores and no fence.
  void (*stream_lines)(std::byte* to, const std::byte* from, std::size_t bytes) = nullptr;

  [[nodiscard]] const Kernel& kernel(DataType type, Op op) const {
    return kernels[static_cast<std::size_t>(type)][static_cast<std::size_t>(op)];
  }
};

/// Those that this processor can run, the fastest first. Never empty.
std::span<const Target* const> supported_targets();

inline const Target& best_target() {
  static const Target& best = *supported_targets().front();
  return best;
}

/// The same as the functions without a target, which use the best.
void reduce(const Target& target, const Reduction& reduction);
void copy(const Target& target, std::byte* to, const std::byte* from, std::size_t bytes,
          Store store);

}  // namespace standfast::kernels
