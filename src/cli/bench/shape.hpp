// What the benchmark knows of each collective, as a table.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "standfast/call.hpp"

namespace standfast::cli::bench {

/// How a collective uses one of its two buffers.
enum class Use : std::uint8_t {
  none,
  whole,
  parts,  ///< It has a part for each rank.
};

enum class Root : std::uint8_t {
  none,
  source,  ///< Only the root has an input.
  sink,    ///< Only the root has an output.
};

struct Shape {
  std::string_view name;
  Collective kind = Collective::barrier;
  Use input = Use::none;
  Use output = Use::none;
  Root root = Root::none;
  bool reduces = false;
  bool uneven = false;  ///< A v-form.

  [[nodiscard]] bool has_data() const { return input != Use::none; }
  [[nodiscard]] bool has_parts() const { return input == Use::parts || output == Use::parts; }

  /// What nccl-tests multiplies by to get the rate on the busiest link.
  [[nodiscard]] double bus_factor(int ranks) const {
    const double others = (ranks - 1.0) / ranks;
    if (has_parts()) return others;
    return root == Root::none ? 2 * others : 1;
  }
};

inline constexpr auto kShapes = [] {
  using enum Collective;
  constexpr Use kWhole = Use::whole;
  constexpr Use kParts = Use::parts;
  return std::to_array<Shape>({
      {"allreduce", allreduce, kWhole, kWhole, Root::none, true},
      {"reduce", reduce, kWhole, kWhole, Root::sink, true},
      {"broadcast", broadcast, kWhole, kWhole, Root::source},
      {"barrier", barrier},
      {"fan_in", fan_in, Use::none, Use::none, Root::sink},
      {"fan_out", fan_out, Use::none, Use::none, Root::source},
      {"allgather", allgather, kWhole, kParts},
      {"gather", gather, kWhole, kParts, Root::sink},
      {"scatter", scatter, kParts, kWhole, Root::source},
      {"alltoall", alltoall, kParts, kParts},
      {"reduce_scatter", reduce_scatter, kParts, kWhole, Root::none, true},
      {"allgatherv", allgatherv, kWhole, kParts, Root::none, false, true},
      {"gatherv", gatherv, kWhole, kParts, Root::sink, false, true},
      {"scatterv", scatterv, kParts, kWhole, Root::source, false, true},
      {"alltoallv", alltoallv, kParts, kParts, Root::none, false, true},
      {"reduce_scatterv", reduce_scatterv, kParts, kWhole, Root::none, true, true},
  });
}();

/// One line of the report.
struct Case {
  Shape shape = kShapes.front();
  std::size_t size = 0;  ///< The bytes asked for, in the larger of the two buffers.
  DataType type = DataType::float32;
  Op op = Op::sum;
  int root = 0;

  /// nccl-tests' count: the elements of one part, or of a buffer that has no parts. In a v-form it
  /// is their mean.
  [[nodiscard]] std::size_t count(int ranks) const { return size / size_of(type) / parts(ranks); }
  /// nccl-tests' size: `size`, rounded down to whole elements in each part.
  [[nodiscard]] std::size_t bytes(int ranks) const {
    return count(ranks) * size_of(type) * parts(ranks);
  }
  [[nodiscard]] std::size_t parts(int ranks) const { return shape.has_parts() ? ranks : 1; }
};

}  // namespace standfast::cli::bench
