// Element types, operators, and the buffers that collectives take.
#pragma once

#include <array>
#include <chrono>
#include <complex>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <string_view>
#include <type_traits>
#include <vector>

namespace standfast {

using Bytes = std::vector<std::byte>;
using Seconds = std::chrono::duration<double>;

enum class DataType : std::uint8_t {
  byte,  ///< Raw bytes, in elements of any size. Only a user's function reduces them.
  boolean,
  int8,
  uint8,
  int16,
  uint16,
  int32,
  uint32,
  int64,
  uint64,
  float16,
  bfloat16,
  float32,
  float64,
  complex64,
  complex128,
};

enum class Op : std::uint8_t {
  sum,
  product,
  min,
  max,
  average,
  bit_and,
  bit_or,
  bit_xor,
  logical_and,
  logical_or,
  logical_xor,
  minloc,  ///< On Located elements: the least value, and of equal ones the lowest index.
  maxloc,
  custom,  ///< A user's function; see Operator.
};

/// An element of `minloc` and `maxloc`.
template <typename T>
struct Located {
  T value;
  std::int64_t index;
};

inline constexpr std::size_t kLocatedBytes = sizeof(Located<double>);

/// The bits of an IEEE half, for spans of them.
struct Float16 {
  std::uint16_t bits;
};

/// The bits of a bfloat16, for spans of them.
struct BFloat16 {
  std::uint16_t bits;
};

namespace detail {

struct TypeFacts {
  std::string_view name;
  std::size_t size;
};

inline constexpr std::array<TypeFacts, 16> kTypes{{
    {"byte", 1},
    {"bool", 1},
    {"int8", 1},
    {"uint8", 1},
    {"int16", 2},
    {"uint16", 2},
    {"int32", 4},
    {"uint32", 4},
    {"int64", 8},
    {"uint64", 8},
    {"float16", 2},
    {"bfloat16", 2},
    {"float32", 4},
    {"float64", 8},
    {"complex64", 8},
    {"complex128", 16},
}};

inline constexpr std::array<std::string_view, 14> kOps{
    "sum",     "product",     "min",        "max",         "average", "bit_and", "bit_or",
    "bit_xor", "logical_and", "logical_or", "logical_xor", "minloc",  "maxloc",  "custom"};

template <typename T>
struct ValueOf {
  using Type = T;
};
template <typename T>
struct ValueOf<Located<T>> {
  using Type = T;
};

}  // namespace detail

constexpr bool is_known(DataType type) {
  return static_cast<std::size_t>(type) < detail::kTypes.size();
}
constexpr bool is_known(Op op) { return static_cast<std::size_t>(op) < detail::kOps.size(); }

/// Bytes in one element of a known type.
constexpr std::size_t size_of(DataType type) {
  return detail::kTypes[static_cast<std::size_t>(type)].size;
}
constexpr std::string_view name_of(DataType type) {
  return is_known(type) ? detail::kTypes[static_cast<std::size_t>(type)].name : "unknown";
}
constexpr std::string_view name_of(Op op) {
  return is_known(op) ? detail::kOps[static_cast<std::size_t>(op)] : "unknown";
}

/// The DataType of T. A type that is no number travels as raw bytes.
template <typename T>
consteval DataType data_type_of() {
  using enum DataType;
  if constexpr (std::same_as<T, bool>) return boolean;
  if constexpr (std::same_as<T, Float16>) return float16;
  if constexpr (std::same_as<T, BFloat16>) return bfloat16;
  if constexpr (std::same_as<T, float>) return float32;
  if constexpr (std::same_as<T, double>) return float64;
  if constexpr (std::same_as<T, std::complex<float>>) return complex64;
  if constexpr (std::same_as<T, std::complex<double>>) return complex128;
  if constexpr (std::integral<T> && sizeof(T) == 1) return std::is_signed_v<T> ? int8 : uint8;
  if constexpr (std::integral<T> && sizeof(T) == 2) return std::is_signed_v<T> ? int16 : uint16;
  if constexpr (std::integral<T> && sizeof(T) == 4) return std::is_signed_v<T> ? int32 : uint32;
  if constexpr (std::integral<T> && sizeof(T) == 8) return std::is_signed_v<T> ? int64 : uint64;
  return byte;
}

/// A span, or a vector or array that outlives the call, of elements that may be copied as bytes.
template <typename R>
concept Elements =
    std::ranges::contiguous_range<R> && std::ranges::sized_range<R> &&
    std::ranges::borrowed_range<R> && std::is_trivially_copyable_v<std::ranges::range_value_t<R>>;

/// A typed span with its element type as a value. It owns nothing.
template <typename Void>
struct Buffer {
  Buffer() = default;
  Buffer(Void* first, std::size_t elements, DataType element_type, std::size_t element_width = 0)
      : data(first), count(elements), type(element_type), width(element_width) {}

  template <Elements R, typename T = std::ranges::range_value_t<R>>
    requires std::convertible_to<decltype(std::ranges::data(std::declval<R&>())), Void*>
  Buffer(R&& elements)  // NOLINT(bugprone-forwarding-reference-overload): Buffer is no range.
      : data(std::ranges::data(elements)),
        count(std::ranges::size(elements)),
        type(data_type_of<typename detail::ValueOf<T>::Type>()),
        width(sizeof(T) == size_of(type) ? 0 : sizeof(T)) {}

  /// What may be written may be read.
  template <std::same_as<void> Writable>
    requires std::is_const_v<Void>
  Buffer(const Buffer<Writable>& other)
      : Buffer(other.data, other.count, other.type, other.width) {}

  [[nodiscard]] std::size_t element_bytes() const { return width != 0 ? width : size_of(type); }
  [[nodiscard]] std::size_t bytes() const { return count * element_bytes(); }

  Void* data = nullptr;
  std::size_t count = 0;
  DataType type = DataType::byte;
  /// Bytes in an element, if not `size_of(type)`: any number for raw bytes, or kLocatedBytes.
  std::size_t width = 0;
};

using Input = Buffer<const void>;
using Output = Buffer<void>;

}  // namespace standfast
