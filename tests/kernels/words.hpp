// Elements as bits, for the reference and for its inputs.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <optional>

#include "standfast/types.hpp"

namespace standfast::testing {

/// An element's bits, in the low end.
using Word = std::uint64_t;

inline Word word_at(const Bytes& bytes, std::size_t index, std::size_t size) {
  Word word = 0;
  std::memcpy(&word, &bytes.at(index * size), size);
  return word;
}

inline void set_word(Bytes& bytes, std::size_t index, std::size_t size, Word word) {
  std::memcpy(&bytes.at(index * size), &word, size);
}

/// An IEEE binary format, worked from its definition.
struct Format {
  int exponent_bits;
  int fraction_bits;

  [[nodiscard]] int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  [[nodiscard]] Word unit() const { return Word{1} << fraction_bits; }
  [[nodiscard]] Word sign() const { return unit() << exponent_bits; }
  [[nodiscard]] Word infinity() const { return sign() - unit(); }
  [[nodiscard]] Word nan() const { return infinity() + unit() / 2; }
  [[nodiscard]] Word one() const { return unit() * bias(); }
  [[nodiscard]] bool is_nan(Word word) const { return (word & ~sign()) > infinity(); }

  [[nodiscard]] double decode(Word word) const {
    if (is_nan(word)) return std::numeric_limits<double>::quiet_NaN();
    if ((word & sign()) != 0) return -decode(word & ~sign());
    if (word == infinity()) return std::numeric_limits<double>::infinity();
    const auto exponent = static_cast<int>(word / unit());
    const Word significand = word % unit() + (exponent == 0 ? 0 : unit());
    return std::ldexp(static_cast<double>(significand),
                      std::max(exponent, 1) - bias() - fraction_bits);
  }

  /// To nearest even. A double that was itself rounded from one operation on two narrower floats
  /// has enough digits for this to equal a single rounding.
  [[nodiscard]] Word encode(double value) const {
    if (std::isnan(value)) return nan();
    if (std::signbit(value)) return sign() | encode(-value);
    if (std::isinf(value)) return infinity();
    const int exponent = std::max(std::ilogb(value), 1 - bias());
    const double significand = std::nearbyint(std::ldexp(value, fraction_bits - exponent));
    return std::min(unit() * (exponent + bias() - 1) + static_cast<Word>(significand), infinity());
  }
};

inline std::optional<Format> format_of(DataType type) {
  if (type == DataType::float16) return Format{5, 10};
  if (type == DataType::bfloat16) return Format{8, 7};
  if (type == DataType::float32) return Format{8, 23};
  if (type == DataType::float64) return Format{11, 52};
  return std::nullopt;
}

inline bool is_signed(DataType type) { return name_of(type).starts_with("int"); }

inline Word mask_of(DataType type) { return ~Word{0} >> (64 - 8 * size_of(type)); }

/// The type of a complex number's two parts. Any other type is its own only part.
inline DataType part_of(DataType type) {
  if (type == DataType::complex64) return DataType::float32;
  return type == DataType::complex128 ? DataType::float64 : type;
}

inline bool has_index(Op op) { return op == Op::minloc || op == Op::maxloc; }

}  // namespace standfast::testing
