// Floating-point formats: how each is widened to compute with, and rounded back.
// Included once for each target, so it has no guard.

#include <hwy/highway.h>

#include <cstdint>

HWY_BEFORE_NAMESPACE();
namespace standfast::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// float or double, which the processor computes with as it is.
template <typename T>
struct NativeFormat {
  using Lane = T;
  using Bits = hwy::MakeSigned<T>;
  static constexpr auto kInfinity = static_cast<Bits>(hwy::ExponentMask<T>());

  template <typename D>
  static HWY_INLINE auto widen(D /*d*/, hn::Vec<D> value) {
    return value;
  }
  template <typename D>
  static HWY_INLINE auto narrow(D /*d*/, hn::Vec<D> value) {
    return value;
  }
};

// The 16-bit formats compute in float. It has more than twice their precision, so a result that
// is rounded to float and then to 16 bits equals one that is rounded once.

template <typename D>
using Floats = hn::Rebind<float, D>;
template <typename D>
using Words = hn::Rebind<std::int32_t, D>;

struct BFloat16Format {
  using Lane = std::uint16_t;
  using Bits = std::int16_t;
  static constexpr Bits kInfinity = 0x7f80;

  template <typename D>
  static HWY_INLINE auto widen(D /*d*/, hn::Vec<D> value) {
    return hn::BitCast(Floats<D>(), hn::ShiftLeft<16>(hn::PromoteTo(Words<D>(), value)));
  }

  /// A NaN needs no care: it is a widened input's or the default one, so its low half is zero and
  /// nothing carries out of it.
  template <typename D>
  static HWY_INLINE auto narrow(D d, hn::Vec<Floats<D>> value) {
    const hn::Rebind<std::uint32_t, D> du;
    const auto bits = hn::BitCast(du, value);
    const auto odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(du, 1));
    const auto rounded = hn::ShiftRight<16>(hn::Add(hn::Add(bits, hn::Set(du, 0x7fff)), odd));
    return hn::DemoteTo(d, hn::BitCast(Words<D>(), rounded));
  }
};

struct Float16Format {
  using Lane = std::uint16_t;
  using Bits = std::int16_t;
  static constexpr Bits kInfinity = 0x7c00;

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_NEON
  template <typename D>
  static HWY_INLINE auto widen(D /*d*/, hn::Vec<D> value) {
    return hn::PromoteTo(Floats<D>(), hn::BitCast(hn::Rebind<hwy::float16_t, D>(), value));
  }
  template <typename D>
  static HWY_INLINE auto narrow(D d, hn::Vec<Floats<D>> value) {
    return hn::BitCast(d, hn::DemoteTo(hn::Rebind<hwy::float16_t, D>(), value));
  }
#else
  // Where the processor has no conversion, Highway's own truncates and knows no infinity or NaN.

  template <typename D>
  static HWY_INLINE auto widen(D /*d*/, hn::Vec<D> value) {
    const Words<D> di;
    const Floats<D> df;
    const auto bits = hn::PromoteTo(di, value);
    const auto magnitude = hn::And(bits, hn::Set(di, 0x7fff));
    const auto sign = hn::ShiftLeft<16>(hn::Xor(bits, magnitude));
    // The product changes the exponent's bias, and normalises a subnormal.
    const auto scaled =
        hn::Mul(hn::BitCast(df, hn::ShiftLeft<13>(magnitude)), hn::Set(df, 0x1p112F));
    const auto special =
        hn::IfThenElseZero(hn::Gt(magnitude, hn::Set(di, kInfinity - 1)), hn::Set(di, 0x7f800000));
    return hn::BitCast(df, hn::Or(hn::Or(hn::BitCast(di, scaled), special), sign));
  }

  template <typename D>
  static HWY_INLINE auto narrow(D d, hn::Vec<Floats<D>> value) {
    const Words<D> di;
    const Floats<D> df;
    const auto bits = hn::BitCast(di, value);
    const auto magnitude = hn::And(bits, hn::Set(di, 0x7fffffff));
    const auto sign = hn::And(hn::ShiftRight<16>(bits), hn::Set(di, 0x8000));

    const auto odd = hn::And(hn::ShiftRight<13>(magnitude), hn::Set(di, 1));
    const auto rebiased = hn::Sub(magnitude, hn::Set(di, (112 << 23) - 0xfff));
    const auto normal = hn::Min(hn::ShiftRight<13>(hn::Add(rebiased, odd)), hn::Set(di, kInfinity));

    // Floats just above 0.5 are spaced as subnormal halves are, so the sum does the rounding.
    const auto half = hn::Set(df, 0.5F);
    const auto subnormal =
        hn::Sub(hn::BitCast(di, hn::Add(hn::BitCast(df, magnitude), half)), hn::BitCast(di, half));

    const auto number =
        hn::IfThenElse(hn::Lt(magnitude, hn::Set(di, 113 << 23)), subnormal, normal);
    const auto is_nan = hn::Gt(magnitude, hn::Set(di, 0x7f800000));
    return hn::DemoteTo(d, hn::Or(hn::IfThenElse(is_nan, hn::Set(di, 0x7e00), number), sign));
  }
#endif
};

}  // namespace standfast::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
