// A buffer at a chosen misalignment that notices writes beside it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "standfast/types.hpp"

namespace standfast::testing {

class Guarded {
 public:
  /// Holds `contents`, starting `skew` bytes after a multiple of 64.
  Guarded(const Bytes& contents, std::size_t skew)
      : storage_(contents.size() + 3 * kLine, kFill),
        start_(kLine + (skew - reinterpret_cast<std::uintptr_t>(storage_.data())) % kLine),
        size_(contents.size()) {
    std::ranges::copy(contents, data());
  }

  [[nodiscard]] std::byte* data() { return storage_.data() + start_; }
  [[nodiscard]] Bytes contents() const { return {&storage_[start_], &storage_[start_ + size_]}; }

  [[nodiscard]] bool guards_intact() const {
    const auto intact = [](std::byte each) { return each == kFill; };
    return std::all_of(storage_.data(), &storage_[start_], intact) &&
           std::all_of(&storage_[start_ + size_], storage_.data() + storage_.size(), intact);
  }

 private:
  static constexpr std::size_t kLine = 64;
  static constexpr std::byte kFill{0xa5};

  Bytes storage_;
  std::size_t start_;
  std::size_t size_;
};

}  // namespace standfast::testing
