// The loops that carry nodes over memory. Included once for each target, so it has no guard.

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include "kernels/target.hpp"

HWY_BEFORE_NAMESPACE();
namespace standfast::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Memory is reached as bytes, since an element may lie at any address.

template <typename D>
HWY_INLINE hn::Vec<D> load(D d, const std::byte* from) {
  if constexpr (hn::MaxLanes(D()) == 1) {
    hn::TFromD<D> lane;
    std::memcpy(&lane, from, sizeof lane);
    return hn::Set(d, lane);
  } else {
    const hn::Repartition<std::uint8_t, D> bytes;
    return hn::BitCast(d, hn::LoadU(bytes, reinterpret_cast<const std::uint8_t*>(from)));
  }
}

/// A whole vector that is streamed must be aligned.
template <Store kStore, typename D>
HWY_INLINE void store(D /*d*/, hn::Vec<D> value, std::byte* to) {
  if constexpr (hn::MaxLanes(D()) == 1) {
    const auto lane = hn::GetLane(value);
    std::memcpy(to, &lane, sizeof lane);
  } else {
    const hn::Repartition<std::uint8_t, D> bytes;
    if constexpr (kStore == Store::streaming) {
      hn::Stream(hn::BitCast(bytes, value), bytes, reinterpret_cast<std::uint8_t*>(to));
    } else {
      hn::StoreU(hn::BitCast(bytes, value), bytes, reinterpret_cast<std::uint8_t*>(to));
    }
  }
}

// A source has a Lane type, and `at(d, offset)` gives the results that start at a byte offset. It
// holds its pointers by value, or each store would make the compiler read them again.

template <typename Node, std::size_t kInputs>
struct Tree {
  using Lane = typename Node::Lane;
  std::array<const std::byte*, kInputs> inputs;

  template <std::size_t kFirst = 0, std::size_t kCount = kInputs, typename D>
  [[nodiscard]] HWY_INLINE hn::Vec<D> at(D d, std::size_t offset) const {
    if constexpr (kCount == 1) {
      return load(d, inputs[kFirst] + offset);
    } else {
      constexpr std::size_t kLeft = std::bit_floor(kCount - 1);
      return Node::apply(d, at<kFirst, kLeft>(d, offset),
                         at<kFirst + kLeft, kCount - kLeft>(d, offset));
    }
  }
};

template <typename Node>
struct Quotients {
  using Lane = typename Node::Lane;
  const std::byte* sums;
  int divisor;

  template <typename D>
  [[nodiscard]] HWY_INLINE hn::Vec<D> at(D d, std::size_t offset) const {
    return Node::apply(d, load(d, sums + offset), divisor);
  }
};

template <typename D, std::size_t kCount>
using Batch = std::array<hn::Vec<D>, kCount>;

template <typename D>
inline constexpr std::size_t kVectorBytes = hn::MaxLanes(D()) * sizeof(hn::TFromD<D>);

template <typename D, typename Source, std::size_t... kIndex>
HWY_INLINE auto read_batch(D d, const Source& source, std::size_t offset,
                           std::index_sequence<kIndex...> /*indices*/) {
  return Batch<D, sizeof...(kIndex)>{source.at(d, offset + kIndex * kVectorBytes<D>)...};
}

template <Store kStore, std::size_t kCount, typename D>
HWY_INLINE void store_batch(D d, const Batch<D, kCount>& batch, std::byte* to) {
#pragma GCC unroll 4
  for (std::size_t i = 0; i < kCount; ++i) store<kStore>(d, batch[i], to + i * kVectorBytes<D>);
}

/// Writes `kCount` vectors at a time while they fit before `end`, and returns where it stopped.
/// All of a batch is read before any is written: a load that follows a store to the same place in
/// another page would wait for it.
template <std::size_t kCount, typename D, typename Source>
HWY_INLINE std::size_t write_batches(D d, const Source& source, std::size_t offset, std::size_t end,
                                     const Destination& to) {
  constexpr std::size_t kStep = kCount * kVectorBytes<D>;
  for (; offset + kStep <= end; offset += kStep) {
    const auto batch = read_batch(d, source, offset, std::make_index_sequence<kCount>());
    if (hn::MaxLanes(d) > 1 && to.store == Store::streaming) {
      store_batch<Store::streaming>(d, batch, to.output + offset);
    } else {
      store_batch<Store::cached>(d, batch, to.output + offset);
    }
    if (to.echo != nullptr) store_batch<Store::cached>(d, batch, to.echo + offset);
  }
  return offset;
}

/// The ends go through the same nodes a lane at a time, so an element's place changes no bit.
template <std::size_t kUnroll, typename Source>
HWY_INLINE void write_all(const Source source, std::size_t bytes, Destination to) {
  using Lane = typename Source::Lane;
  const hn::ScalableTag<Lane> whole;
  const hn::CappedTag<Lane, 1> single;

  std::size_t offset = 0;
  if (hn::MaxLanes(whole) > 1 && HWY_UNLIKELY(to.store == Store::streaming)) {
    const std::size_t head = -reinterpret_cast<std::uintptr_t>(to.output) % kCacheLine;
    if (head % sizeof(Lane) == 0) {
      offset = write_batches<1>(single, source, 0, std::min(head, bytes), to);
    } else {
      to.store = Store::cached;  // No vector of whole elements is aligned.
    }
  }
  if constexpr (hn::MaxLanes(whole) > 1) {
    if constexpr (kUnroll > 1) offset = write_batches<kUnroll>(whole, source, offset, bytes, to);
    offset = write_batches<1>(whole, source, offset, bytes, to);
  }
  write_batches<1>(single, source, offset, bytes, to);
}

template <typename Node, std::size_t kInputs, std::size_t kUnroll>
void combine(const std::byte* const* inputs, std::size_t bytes, const Destination& to) {
  Tree<Node, kInputs> tree;
#pragma GCC unroll 8
  for (std::size_t i = 0; i < kInputs; ++i) tree.inputs[i] = inputs[i];
  write_all<kUnroll>(tree, bytes, to);
}

template <typename Node>
void divide(const std::byte* input, std::size_t bytes, int divisor, const Destination& to) {
  write_all<1>(Quotients<Node>{input, divisor}, bytes, to);
}

template <Store kStore>
void copy_lines(std::byte* to, const std::byte* from, std::size_t bytes) {
  using D = hn::ScalableTag<std::uint64_t>;
  for (std::size_t line = 0; line < bytes; line += kCacheLine) {
#pragma GCC unroll 8
    for (std::size_t i = 0; i < kCacheLine; i += kVectorBytes<D>) {
      store<kStore>(D(), load(D(), from + line + i), to + line + i);
    }
  }
}

}  // namespace standfast::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
