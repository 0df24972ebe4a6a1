#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <memory>
#include <span>
#include <utility>

#include "base/limits.hpp"

namespace standfast::channel {

/// Memory whose size is a power of two, and which knows how much of it has lately been needed.
class Storage {
 public:
  [[nodiscard]] std::span<std::byte> bytes() const { return {bytes_.get(), size_}; }

  /// Notes the need, and says whether it is met.
  bool holds(std::size_t needed) {
    peak_ = std::max(peak_, needed);
    return needed <= size_;
  }

  /// Whether far less has been needed since the last call than it has.
  bool oversized(std::size_t needed) {
    return std::max(std::exchange(peak_, needed), needed) <= size_ / 4 && size_ > kAlwaysKept;
  }

  /// The new memory starts with `first` and `second`, which may lie in the old.
  void resize(std::size_t needed, std::span<const std::byte> first,
              std::span<const std::byte> second = {}) {
    const std::size_t size = std::bit_ceil(std::max(needed, kSmallest));
    auto bytes = std::make_unique_for_overwrite<std::byte[]>(size);
    std::copy(second.begin(), second.end(), std::copy(first.begin(), first.end(), bytes.get()));
    bytes_ = std::move(bytes);
    size_ = size;
  }

 private:
  static constexpr std::size_t kSmallest = 16 * limits::kKiB;
  static constexpr std::size_t kAlwaysKept = limits::kMiB;

  std::unique_ptr<std::byte[]> bytes_;
  std::size_t size_ = 0;
  std::size_t peak_ = 0;
};

}  // namespace standfast::channel
