// What one node of the tree computes. Each has a Lane type and `apply(d, a, b)`, for a whole vector
// or for one lane. Included once for each target, so it has no guard.

#include <hwy/highway.h>

#include <array>
#include <cstdint>
#include <type_traits>

#include "kernels/formats_inl.hpp"
#include "standfast/types.hpp"

HWY_BEFORE_NAMESPACE();
namespace standfast::kernels::HWY_NAMESPACE {

/// An operator as the processor has it.
template <typename T, Op kOp>
struct Plain {
  using Lane = T;

  template <typename D, typename V>
  static HWY_INLINE V apply(D /*d*/, V a, V b) {
    if constexpr (kOp == Op::sum) return hn::Add(a, b);
    if constexpr (kOp == Op::product) return hn::Mul(a, b);
    if constexpr (kOp == Op::min) return hn::Min(a, b);
    if constexpr (kOp == Op::max) return hn::Max(a, b);
    if constexpr (kOp == Op::bit_and) return hn::And(a, b);
    if constexpr (kOp == Op::bit_or) return hn::Or(a, b);
    if constexpr (kOp == Op::bit_xor) return hn::Xor(a, b);
  }
};

/// A bitwise operator on truth values: anything but zero is true, and the result is 0 or 1.
template <typename Unsigned, Op kOp>
struct Logical {
  using Lane = Unsigned;

  template <typename D, typename V>
  static HWY_INLINE V apply(D d, V a, V b) {
    const V one = hn::Set(d, 1);
    return Plain<Lane, kOp>::apply(d, hn::Min(a, one), hn::Min(b, one));
  }
};

/// Runs a node that doubles its lanes' width on each half of a vector.
template <typename Node>
struct ByHalves {
  using Lane = typename Node::Lane;

  template <typename D, typename V, typename Other>
  static HWY_INLINE V apply(D d, V a, Other b) {
#if HWY_TARGET != HWY_SCALAR
    if constexpr (hn::MaxLanes(D()) > 1) {
      const hn::Half<D> dh;
      if constexpr (std::is_same_v<Other, V>) {
        return hn::Combine(d, Node::apply(dh, hn::UpperHalf(dh, a), hn::UpperHalf(dh, b)),
                           Node::apply(dh, hn::LowerHalf(dh, a), hn::LowerHalf(dh, b)));
      } else {
        return hn::Combine(d, Node::apply(dh, hn::UpperHalf(dh, a), b),
                           Node::apply(dh, hn::LowerHalf(dh, a), b));
      }
    } else
#endif
    {
      return Node::apply(d, a, b);
    }
  }
};

/// x86 cannot multiply bytes.
struct ByteProduct {
  using Lane = std::uint8_t;

  template <typename D, typename V>
  static HWY_INLINE V apply(D d, V a, V b) {
    const hn::Rebind<std::uint16_t, D> du;
    const auto product = hn::Mul(hn::PromoteTo(du, a), hn::PromoteTo(du, b));
    const auto wrapped = hn::And(product, hn::Set(du, 0xff));
    return hn::DemoteTo(d, hn::BitCast(hn::Rebind<std::int16_t, D>(), wrapped));
  }
};

/// A sum or a product, rounded to the format.
template <typename Format, Op kOp>
struct Rounded {
  using Lane = typename Format::Lane;

  template <typename D, typename V>
  static HWY_INLINE V apply(D d, V a, V b) {
    return Format::narrow(d, Plain<Lane, kOp>::apply(d, Format::widen(d, a), Format::widen(d, b)));
  }
};

/// Min or max, on the bits: instruction sets differ on NaN and on the sign of zero.
template <typename Format, Op kOp>
struct Extreme {
  using Lane = typename Format::Bits;

  template <typename D, typename V>
  static HWY_INLINE V apply(D d, V a, V b) {
    const V magnitude = hn::Set(d, hwy::LimitsMax<Lane>());
    const V infinity = hn::Set(d, Format::kInfinity);
    // Floats order as their bits do, but in reverse if both are negative.
    const V reverse = hn::BroadcastSignBit(hn::And(a, b));
    const V chosen =
        hn::Xor(Plain<Lane, kOp>::apply(d, hn::Xor(a, reverse), hn::Xor(b, reverse)), reverse);
    const V unless_b_is_nan = hn::IfThenElse(hn::Gt(hn::And(b, magnitude), infinity), b, chosen);
    return hn::IfThenElse(hn::Gt(hn::And(a, magnitude), infinity), a, unless_b_is_nan);
  }
};

// An average's last step: `apply(d, sum, divisor)`.

template <typename Format>
struct RoundedQuotient {
  using Lane = typename Format::Lane;

  template <typename D, typename V>
  static HWY_INLINE V apply(D d, V sum, int divisor) {
    const auto wide = Format::widen(d, sum);
    const hn::DFromV<std::remove_const_t<decltype(wide)>> dw;
    const auto by = static_cast<hn::TFromD<decltype(dw)>>(divisor);
    return Format::narrow(d, hn::Div(wide, hn::Set(dw, by)));
  }
};

template <typename T>
struct TruncatedQuotient {
  using Lane = T;

  template <typename D, typename V>
  static HWY_INLINE V apply(D d, V sum, int divisor) {
    std::array<T, hn::MaxLanes(D())> lanes;
    hn::StoreU(sum, d, lanes.data());
    for (T& lane : lanes) lane = static_cast<T>(lane / divisor);
    return hn::LoadU(d, lanes.data());
  }
};

}  // namespace standfast::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
