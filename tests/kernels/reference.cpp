#include "kernels/reference.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <stdexcept>

#include "kernels/words.hpp"

namespace standfast::testing {
namespace {

/// A number, a complex number's two parts, or a value and its index.
struct Element {
  Word first = 0;
  Word second = 0;
};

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

/// Truth values are 0 or 1 by now. On bools only the sum differs from that of integers.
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
    case Op::logical_and:
      return a & b;
    case Op::bit_or:
    case Op::logical_or:
      return a | b;
    case Op::bit_xor:
    case Op::logical_xor:
      return a ^ b;
    default:
      throw std::invalid_argument("not defined on integers");
  }
}

Element complex_node(const Format& format, Op op, Element a, Element b) {
  const auto add = [&](Word x, Word y) { return float_node(format, Op::sum, x, y); };
  const auto times = [&](Word x, Word y) { return float_node(format, Op::product, x, y); };
  if (op == Op::sum || op == Op::average) return {add(a.first, b.first), add(a.second, b.second)};
  if (op != Op::product) throw std::invalid_argument("not defined on complex numbers");
  return {add(times(a.first, b.first), times(a.second, b.second) ^ format.sign()),
          add(times(a.first, b.second), times(a.second, b.first))};
}

Element located_node(DataType type, Op op, Element a, Element b) {
  const auto format = format_of(type);
  const Op plain = op == Op::minloc ? Op::min : Op::max;
  const Word best = format ? float_node(*format, plain, a.first, b.first)
                           : integer_node(type, plain, a.first, b.first);
  const auto holds_best = [&](Element each) {
    return each.first == best || (format && format->is_nan(each.first));
  };
  if (holds_best(a) != holds_best(b)) return holds_best(a) ? a : b;
  return static_cast<std::int64_t>(b.second) < static_cast<std::int64_t>(a.second) ? b : a;
}

/// Bytes in each of an element's fields, and their number.
struct Fields {
  Fields(DataType type, Op op)
      : size(has_index(op) ? sizeof(Word) : size_of(part_of(type))),
        count(has_index(op) || part_of(type) != type ? 2 : 1) {}

  std::size_t size;
  std::size_t count;
};

Element leaf(DataType type, Op op, const Bytes& input, std::size_t index) {
  const Fields fields(type, op);
  const Word first = word_at(input, fields.count * index, fields.size) & mask_of(part_of(type));
  if (fields.count == 2) return {first, word_at(input, 2 * index + 1, fields.size)};
  const bool truth = type == DataType::boolean || op == Op::logical_and || op == Op::logical_or ||
                     op == Op::logical_xor;
  return {truth ? std::min(first, Word{1}) : first};
}

Element tree(DataType type, Op op, std::span<const Bytes> inputs, std::size_t index) {
  if (inputs.size() == 1) return leaf(type, op, inputs.front(), index);
  std::size_t split = 1;
  while (2 * split < inputs.size()) split *= 2;
  const Element left = tree(type, op, inputs.first(split), index);
  const Element right = tree(type, op, inputs.subspan(split), index);
  if (has_index(op)) return located_node(type, op, left, right);
  const auto format = format_of(part_of(type));
  if (part_of(type) != type) return complex_node(*format, op, left, right);
  return {format ? float_node(*format, op, left.first, right.first)
                 : integer_node(type, op, left.first, right.first)};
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
  const Fields fields(type, op);
  Bytes result(inputs.at(0).size());
  for (std::size_t i = 0; i < result.size() / fields.size / fields.count; ++i) {
    const Element root = tree(type, op, inputs, i);
    for (std::size_t field = 0; field < fields.count; ++field) {
      const Word word = field == 0 ? root.first : root.second;
      set_word(result, fields.count * i + field, fields.size,
               op == Op::average ? quotient(part_of(type), word, std::ssize(inputs)) : word);
    }
  }
  return result;
}

Bytes with_one_nan(DataType type, Bytes values, Op op) {
  if (has_index(op)) return values;
  const auto format = format_of(part_of(type));
  const std::size_t size = size_of(part_of(type));
  for (std::size_t i = 0; format && i < values.size() / size; ++i) {
    if (format->is_nan(word_at(values, i, size))) set_word(values, i, size, format->nan());
  }
  return values;
}

}  // namespace standfast::testing
