// A fuzz target is the parsers that are linked into it. An input's first byte picks one.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/check.hpp"

namespace standfast::fuzz {

using Seeds = std::vector<std::string>;

/// Defining one at namespace scope adds it to the target.
struct Parser {
  /// Checks what must hold with SF_CHECK, and says whether the input was accepted.
  using Read = bool (*)(std::string_view);
  /// Inputs that must be accepted.
  using Sow = Seeds (*)();

  Parser(std::string_view name, Read read, Sow sow);
};

inline std::span<const std::byte> bytes_of(std::string_view text) {
  return std::as_bytes(std::span(text));
}

inline std::string text_of(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// As it lies in memory.
std::string image_of(const auto& value) { return text_of(std::as_bytes(std::span(&value, 1))); }

/// Removes and returns what comes before the first `separator`, or all.
inline std::string cut(std::string_view& text, char separator) {
  const std::string first(text.substr(0, text.find(separator)));
  text.remove_prefix(first.size() < text.size() ? first.size() + 1 : first.size());
  return first;
}

/// What a command line or a variable can hold of it.
inline std::string as_typed(std::string_view text) { return cut(text, '\0'); }

}  // namespace standfast::fuzz
