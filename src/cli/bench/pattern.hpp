// Inputs whose reduction is exact in any order, so that every library owes the same bits.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <random>
#include <span>
#include <vector>

#include "standfast/types.hpp"

namespace standfast::cli::bench {

/// An endless sequence of elements, kept as one period so that it takes little of the cache from
/// the library that is measured. `phase` is the element at which a buffer begins.
class Pattern {
 public:
  /// A prime, so that a chunk that lands in another chunk's place does not match.
  static constexpr std::size_t kPeriod = 1021;

  explicit Pattern(DataType type) : type_(type), width_(size_of(type)) {}

  /// Adds the next of kPeriod whole numbers, which the type must hold exactly.
  void append(std::uint32_t value) {
    static_assert(std::endian::native == std::endian::little);
    const std::uint64_t bits = encode(value);
    const auto bytes = std::as_bytes(std::span(&bits, 1)).first(width_);
    period_.insert(period_.end(), bytes.begin(), bytes.end());
  }

  void write(std::span<std::byte> buffer, std::size_t phase) const {
    walk(buffer.size(), phase, [&](std::size_t at, std::span<const std::byte> piece) {
      std::memcpy(&buffer[at], piece.data(), piece.size());
    });
  }

  /// The number of elements that differ from the pattern.
  [[nodiscard]] std::size_t count_wrong(std::span<const std::byte> buffer,
                                        std::size_t phase) const {
    std::size_t wrong = 0;
    walk(buffer.size(), phase, [&](std::size_t at, std::span<const std::byte> piece) {
      if (std::memcmp(&buffer[at], piece.data(), piece.size()) == 0) return;
      for (std::size_t i = 0; i < piece.size(); i += width_) {
        if (std::memcmp(&buffer[at + i], &piece[i], width_) != 0) ++wrong;
      }
    });
    return wrong;
  }

 private:
  [[nodiscard]] std::uint64_t encode(std::uint32_t value) const {
    constexpr std::uint32_t kHalfRebias = (127 - 15) << 10U;
    const auto single = std::bit_cast<std::uint32_t>(static_cast<float>(value));
    switch (type_) {
      case DataType::float16:
        return value == 0 ? 0 : (single >> 13U) - kHalfRebias;
      case DataType::bfloat16:
        return single >> 16U;
      case DataType::float32:
        return single;
      case DataType::float64:
        return std::bit_cast<std::uint64_t>(static_cast<double>(value));
      default:
        return value;
    }
  }

  template <typename Visit>
  void walk(std::size_t bytes, std::size_t phase, Visit visit) const {
    std::size_t from = phase % kPeriod * width_;
    for (std::size_t at = 0; at < bytes; from = 0) {
      const std::size_t length = std::min(bytes - at, period_.size() - from);
      visit(at, std::span(period_).subspan(from, length));
      at += length;
    }
  }

  DataType type_;
  std::size_t width_;
  Bytes period_;
};

/// Draws one element of every rank into `values`, and returns their reduction. No partial result
/// passes `most`.
inline std::uint32_t draw_element(Op op, std::uint32_t most, std::span<std::uint32_t> values,
                                  std::mt19937& random) {
  const auto ranks = static_cast<std::uint32_t>(values.size());
  const auto up_to = [&](std::uint32_t top) {
    return static_cast<std::uint32_t>(random() % (top + 1));
  };
  // Where not all ranks can add to an element, those that do change from one to the next.
  const auto draw = [&](std::uint32_t drawn, std::uint32_t base, std::uint32_t range) {
    std::ranges::fill(values, base);
    const std::uint32_t first = up_to(ranks - 1);
    for (std::uint32_t i = 0; i < std::min(drawn, ranks); ++i) {
      values[(first + i) % ranks] += up_to(range);
    }
  };
  if (op == Op::min || op == Op::max) {
    draw(ranks, 0, most);
    return op == Op::min ? std::ranges::min(values) : std::ranges::max(values);
  }
  if (op == Op::product) {
    draw(4, 1, 2);  // At most 81, which every type holds.
    return std::reduce(values.begin(), values.end(), 1U, std::multiplies());
  }
  draw(most, 0, std::max(most / ranks, 1U));
  const std::uint32_t sum = std::reduce(values.begin(), values.end());
  if (op == Op::sum) return sum;
  // An average is exact once the sum is a multiple of the number of ranks.
  std::uint32_t excess = sum % ranks;
  for (std::uint32_t& value : values) {
    const std::uint32_t cut = std::min(value, excess);
    value -= cut;
    excess -= cut;
  }
  return sum / ranks;
}

struct Reduction {
  Pattern input;  ///< This rank's.
  Pattern result;
};

/// For a type that is a number, and sum, product, min, max or average.
inline Reduction make_reduction(DataType type, Op op, int rank, int ranks) {
  const std::uint32_t most = size_of(type) <= 2 ? 127 : 1U << 24U;
  Reduction reduction{Pattern(type), Pattern(type)};
  std::mt19937 random;  // Every rank draws the same numbers.
  std::vector<std::uint32_t> values(ranks);
  for (std::size_t i = 0; i < Pattern::kPeriod; ++i) {
    reduction.result.append(draw_element(op, most, values, random));
    reduction.input.append(values[rank]);
  }
  return reduction;
}

}  // namespace standfast::cli::bench
