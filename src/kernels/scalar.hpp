// Operators on elements of two fields. Vectors would gain them little, so their loops are plain
// code that all targets share.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include "kernels/target.hpp"
#include "standfast/types.hpp"

namespace standfast::kernels {

/// The textbook formula, rounded at each step. std::complex would turn some NaNs into infinities.
template <typename T>
struct ComplexProduct {
  struct Element {
    T real;
    T imaginary;
  };

  static Element apply(Element a, Element b) {
    return {a.real * b.real - a.imaginary * b.imaginary,
            a.real * b.imaginary + a.imaginary * b.real};
  }
};

// An order says how the values of Located elements compare, as the integers that `key` gives.

template <typename T>
struct IntegerOrder {
  using Bits = T;

  static bool is_nan(Bits /*bits*/) { return false; }
  static Bits key(Bits bits) { return bits; }
};

/// On a float's bits as a signed integer, which puts -0 below +0.
template <typename Signed, Signed kInfinity>
struct FloatOrder {
  using Bits = Signed;
  static constexpr Bits kMagnitude = std::numeric_limits<Bits>::max();

  static bool is_nan(Bits bits) { return (bits & kMagnitude) > kInfinity; }
  static Bits key(Bits bits) { return bits < 0 ? static_cast<Bits>(bits ^ kMagnitude) : bits; }
};

/// minloc or maxloc. Of two elements that tie in value and index the left one wins.
template <typename Order, Op kOp>
struct LocatedExtreme {
  using Bits = typename Order::Bits;

  /// A Located whose value and padding are one word, so that the padding is written too.
  struct Element {
    std::uint64_t word;
    std::int64_t index;
  };
  static_assert(sizeof(Element) == kLocatedBytes && offsetof(Located<Bits>, index) == 8);

  static Element apply(Element a, Element b) {
    const Element winner = beats(b, a) ? b : a;
    return {static_cast<std::make_unsigned_t<Bits>>(winner.word), winner.index};
  }

 private:
  static bool beats(Element a, Element b) {
    const auto x = static_cast<Bits>(a.word);
    const auto y = static_cast<Bits>(b.word);
    if (Order::is_nan(x) != Order::is_nan(y)) return Order::is_nan(x);
    if (Order::is_nan(x) || x == y) return a.index < b.index;
    return (Order::key(x) < Order::key(y)) == (kOp == Op::minloc);
  }
};

/// A Combine of two inputs. It always writes through the cache.
template <typename Node>
void combine_scalars(const std::byte* const* inputs, std::size_t bytes, const Destination& to) {
  using Element = typename Node::Element;
  const std::array from{inputs[0], inputs[1]};
  std::byte* const output = to.output;
  std::byte* const echo = to.echo;
  for (std::size_t offset = 0; offset < bytes; offset += sizeof(Element)) {
    Element left;
    Element right;
    std::memcpy(&left, from[0] + offset, sizeof left);
    std::memcpy(&right, from[1] + offset, sizeof right);
    const Element result = Node::apply(left, right);
    std::memcpy(output + offset, &result, sizeof result);
    if (echo != nullptr) std::memcpy(echo + offset, &result, sizeof result);
  }
}

template <typename Node>
constexpr Kernel scalar_kernel() {
  return {.fan_in = 2, .combine = {nullptr, nullptr, combine_scalars<Node>}};
}

}  // namespace standfast::kernels
