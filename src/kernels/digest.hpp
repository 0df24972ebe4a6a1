// A checksum that is cheap enough to work out in the shadow of a copy. XXH3 over a chunk that has
// just been copied leaves memory idle meanwhile, and so takes half as long again as the copy.
#pragma once

#ifdef __x86_64__
#include <emmintrin.h>
#endif

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "base/bytes.hpp"
#include "kernels/checksum.hpp"
#include "kernels/copy.hpp"
#include "kernels/processor.hpp"

namespace standfast::kernels {

/// Of a sequence of arrays. Each column of 64-bit words has a plain sum, which shows any change to
/// one word, and a sum of products that are keyed by position, which shows words that have moved or
/// changes that cancel. XXH3 condenses those.
class Digest {
 public:
  static constexpr std::size_t kLine = 64;

  void add(std::span<const std::byte> array) {
    scan(array, [](std::size_t /*offset*/, Pair /*words*/) {});
  }

  /// As `add`, and copies the array to `to`, which is the start of a line.
  void copy(std::byte* to, std::span<const std::byte> array, Store store) {
    if (store == Store::streaming) {
      scan(array, [to](std::size_t offset, Pair words) { stream(to + offset, words); });
      fence_streaming_stores();
    } else {
      scan(array, [to](std::size_t offset, Pair words) {
        std::memcpy(to + offset, &words, sizeof words);
      });
    }
    const std::size_t lines = array.size() / kLine * kLine;
    copy_bytes(array.subspan(lines), to + lines);
  }

  [[nodiscard]] std::uint64_t value() const { return value_; }

 private:
  /// Every processor that we run on has vectors this wide, and they keep up with memory.
  using Pair = std::uint64_t __attribute__((vector_size(16)));

  static constexpr std::size_t kColumns = kLine / sizeof(Pair);
  static constexpr std::size_t kPrefetchBytes = 2048;
  static constexpr std::uint64_t kKeyStep = 0x9e3779b97f4a7c15;  // The golden ratio's fraction.

  static Pair product_of_halves(Pair words) {
#ifdef __x86_64__
    const auto halves = reinterpret_cast<__m128i>(words);
    return reinterpret_cast<Pair>(_mm_mul_epu32(halves, _mm_shuffle_epi32(halves, 0xb1)));
#else
    return (words & 0xffffffffU) * (words >> 32U);
#endif
  }

  static void stream(std::byte* to, Pair words) {
#ifdef __x86_64__
    _mm_stream_si128(reinterpret_cast<__m128i*>(to), reinterpret_cast<__m128i>(words));
#else
    std::memcpy(to, &words, sizeof words);
#endif
  }

  /// Hands `write` the words of whole lines.
  void scan(std::span<const std::byte> array, auto write) {
    if (array.empty()) return;
    const std::size_t lines = array.size() / kLine * kLine;
    const std::byte* from = array.data();
    std::array<Pair, kColumns> sums{};
    std::array<Pair, kColumns> products{};
    Pair key{};
    for (std::size_t line = 0; line < lines; line += kLine) {
      if (line + kPrefetchBytes < lines) __builtin_prefetch(from + line + kPrefetchBytes);
      key += kKeyStep;
#pragma GCC unroll 4
      for (std::size_t column = 0; column < kColumns; ++column) {
        const std::size_t offset = line + (column * sizeof(Pair));
        Pair words;
        std::memcpy(&words, from + offset, sizeof words);
        write(offset, words);
        sums[column] += words;
        products[column] += product_of_halves(words ^ key);
      }
    }
    const std::array columns{sums, products};
    const std::array<std::uint64_t, 4> parts{value_, array.size(), checksum(array.subspan(lines)),
                                             checksum(std::as_bytes(std::span(columns)))};
    value_ = checksum(std::as_bytes(std::span(parts)));
  }

  std::uint64_t value_ = 0;
};

}  // namespace standfast::kernels
