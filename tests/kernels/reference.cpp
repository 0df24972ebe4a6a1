#include "kernels/reference.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <optional>
#include <span>
#include <stdexcept>

namespace standfast::testing {
namespace {

/// An element's bits, in the low end.
using Word = std::uint64_t;

Word word_at(const Bytes& bytes, std::size_t index, std::size_t size) {
  Word word = 0;
  std::memcpy(&word, &bytes.at(index * size), size);
  return word;
}

void set_word(Bytes& bytes, std::size_t index, std::size_t size, Word word) {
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

std::optional<Format> format_of(DataType type) {
  if (type == DataType::float16) return Format{5, 10};
  if (type == DataType::bfloat16) return Format{8, 7};
  if (type == DataType::float32) return Format{8, 23};
  if (type == DataType::float64) return Format{11, 52};
  return std::nullopt;
}

bool is_signed(DataType type) { return name_of(type).starts_with("int"); }

Word mask_of(DataType type) { return ~Word{0} >> (64 - 8 * size_of(type)); }

std::int64_t signed_value(DataType type, Word word) {
  const std::size_t unused = 64 - 8 * size_of(type);
  return static_cast<std::int64_t>(word << unused) >> unused;
}

Word float_node(const Format& format, Op op, Word a, Word b) {
  const double x = format.decode(a);
  const double y = format.decode(b);
  if (op == Op::sum || op == Op::average) return format.encode(x + y);
  if (op == Op::product) return format.encode(x * y);
  if (op != Op::min && op != Op::max) throw std::invalid_argument("not defined on floats");
  if (std::isnan(x) || std::isnan(y)) return format.nan();
  const bool below = x < y || (x == y && std::signbit(x));
  return below == (op == Op::min) ? a : b;
}

/// On bools, which are 0 or 1 by now, only the sum differs from that of integers.
Word integer_node(DataType type, Op op, Word a, Word b) {
  const bool below = is_signed(type) ? signed_value(type, a) < signed_value(type, b) : a < b;
  switch (op) {
    case Op::sum:
    case Op::average:
      return type == DataType::boolean ? a | b : (a + b) & mask_of(type);
    case Op::product:
      return (a * b) & mask_of(type);
    case Op::min:
      return below ? a : b;
    case Op::max:
      return below ? b : a;
    case Op::bit_and:
      return a & b;
    case Op::bit_or:
      return a | b;
    case Op::bit_xor:
      return a ^ b;
  }
  throw std::invalid_argument("unknown operator");
}

Word tree(DataType type, Op op, std::span<const Bytes> inputs, std::size_t index) {
  if (inputs.size() == 1) {
    const Word word = word_at(inputs.front(), index, size_of(type));
    return type == DataType::boolean ? std::min(word, Word{1}) : word;
  }
  std::size_t split = 1;
  while (2 * split < inputs.size()) split *= 2;
  const Word left = tree(type, op, inputs.first(split), index);
  const Word right = tree(type, op, inputs.subspan(split), index);
  const auto format = format_of(type);
  return format ? float_node(*format, op, left, right) : integer_node(type, op, left, right);
}

Word quotient(DataType type, Word sum, std::int64_t divisor) {
  if (const auto format = format_of(type)) {
    return format->encode(format->decode(sum) / static_cast<double>(divisor));
  }
  return is_signed(type) ? static_cast<Word>(signed_value(type, sum) / divisor)
                         : sum / static_cast<Word>(divisor);
}

}  // namespace

Bytes reference_reduce(DataType type, Op op, const std::vector<Bytes>& inputs) {
  Bytes result(inputs.at(0).size());
  for (std::size_t i = 0; i < result.size() / size_of(type); ++i) {
    const Word root = tree(type, op, inputs, i);
    set_word(result, i, size_of(type),
             op == Op::average ? quotient(type, root, std::ssize(inputs)) : root);
  }
  return result;
}

Bytes with_one_nan(DataType type, Bytes values) {
  const auto format = format_of(type);
  const std::size_t size = size_of(type);
  for (std::size_t i = 0; format && i < values.size() / size; ++i) {
    if (format->is_nan(word_at(values, i, size))) set_word(values, i, size, format->nan());
  }
  return values;
}

Bytes random_elements(DataType type, std::size_t count, std::mt19937_64& random) {
  const auto format = format_of(type);
  Bytes values(count * size_of(type));
  for (std::size_t i = 0; i < count; ++i) {
    Word word = random();
    if (format) {  // From 1/4 up to 4, of either sign.
      const Word low = format->one() - 2 * format->unit();
      word = (word & format->sign()) | (low + word % (4 * format->unit()));
    } else if (type == DataType::boolean) {
      if (random() % 2 == 0) word = 0;
    } else if (random() % 8 != 0) {  // Mostly odd, or long products would all wrap to zero.
      word |= 1;
    }
    set_word(values, i, size_of(type), word);
  }
  return values;
}

std::vector<std::uint64_t> special_elements(DataType type) {
  const auto format = format_of(type);
  if (!format) {
    const Word all = mask_of(type);
    return {0, 1, 2, 3, all / 2 - 1, all / 2, all / 2 + 1, all / 2 + 2, all - 2, all - 1, all};
  }
  const Word unit = format->unit();
  const Word one = format->one();
  const Word infinity = format->infinity();
  const Word half_ulp = one - unit * (format->fraction_bits + 1);  // Makes ties beside 1.
  std::vector<Word> words;
  for (const Word word :
       {Word{0}, Word{1}, Word{3}, unit - 1, unit, unit + 1, half_ulp, half_ulp + 1, one - unit,
        one - 1, one, one + 1, infinity - unit, infinity - 1, infinity, infinity + 1, format->nan(),
        format->sign() - 1}) {
    words.insert(words.end(), {word, word | format->sign()});
  }
  return words;
}

}  // namespace standfast::testing
