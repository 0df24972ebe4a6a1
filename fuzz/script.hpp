#pragma once

#include <cstring>
#include <string_view>
#include <type_traits>

#include "parser.hpp"

namespace standfast::fuzz {

/// An input, read as a series of values. Past its end they are zero.
class Script {
 public:
  explicit Script(std::string_view input) : rest_(input) {}

  template <typename T>
    requires std::is_trivially_copyable_v<T>
  T next() {
    std::string image(take(sizeof(T)));
    image.resize(sizeof(T));
    T value;
    std::memcpy(&value, image.data(), sizeof value);
    return value;
  }

  /// So many bytes, or all that are left.
  std::string_view take(std::size_t bytes) {
    const std::string_view taken = rest_.substr(0, bytes);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  [[nodiscard]] std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
};

/// What a Script reads as these values.
std::string script_of(const auto&... values) { return (image_of(values) + ...); }

}  // namespace standfast::fuzz
