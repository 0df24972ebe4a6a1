#pragma once

#include <tuple>

/// Lists a type's members for the codec.
#define SF_FIELDS(...)                            \
  auto fields() { return std::tie(__VA_ARGS__); } \
  [[nodiscard]] auto fields() const { return std::tie(__VA_ARGS__); }
