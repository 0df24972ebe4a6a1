// Reductions by a user's function.
#pragma once

#include <bit>
#include <stdexcept>

#include "trial.hpp"

namespace program {

/// An element whose size divides no chunk.
using Triple = std::array<std::uint32_t, 3>;

/// Neither commutative nor associative, so only the one tree gives its result.
inline Triple blend(Triple left, Triple right) {
  return {(3 * left[0]) + right[1], (5 * left[1]) ^ right[2], left[2] - (7 * right[0])};
}

/// The blend of element `i` of so many ranks. That of one rank is its input.
inline Triple blend_of(std::uint32_t first, std::uint32_t ranks, std::uint32_t i) {
  if (ranks == 1) return {i + first, i * (first + 2), i ^ (first << 8U)};
  const std::uint32_t left = std::bit_floor(ranks - 1);
  return blend(blend_of(first, left, i), blend_of(first + left, ranks - left, i));
}

inline void reduce_by_function(standfast::Group& world) {
  const auto op = standfast::Operator::of<Triple>(blend);
  const std::uint32_t rank = world.rank();
  const std::uint32_t size = world.size();
  for (const std::uint32_t each : {0, 1, 100, 9001}) {
    std::vector<Triple> input(each * size);
    std::vector<Triple> wanted(each * size);
    for (std::uint32_t i = 0; i < input.size(); ++i) {
      input[i] = blend_of(rank, 1, i);
      wanted[i] = blend_of(0, size, i);
    }
    std::vector<Triple> all = input;
    world.async().allreduce(all, op).wait().value();
    require(all == wanted, "allreduce follows the tree");
    all = input;
    world.reduce(all, op, world.size() - 1).value();
    require(all == (rank == size - 1 ? wanted : input), "reduce writes to the root only");

    std::vector<Triple> part(each);
    const std::span own = std::span(wanted).subspan(rank * each, each);
    world.persistent().reduce_scatter(input, part, op).run().value();
    require(std::ranges::equal(part, own), "reduce_scatter follows the tree");
    std::vector<std::uint64_t> counts(size);
    counts[0] = input.size();
    all.assign(rank == 0 ? input.size() : 0, {});
    world.reduce_scatterv(input, {counts}, all, op).value();
    require(rank != 0 || all == wanted, "reduce_scatterv follows the tree");
  }
}

/// Each rank reduces a part, and rank 2's function throws.
inline void throw_in_function(standfast::Group& world, std::size_t count) {
  const auto op = standfast::Operator::of<std::int32_t>([&](std::int32_t left, std::int32_t right) {
    if (world.rank() == 2) throw std::domain_error("no such sum");
    return left + right;
  });
  const Trial trial(world, Collective::reduce_scatter, count);
  report(world.rank(), "first", world.reduce_scatter(trial.call().input, trial.call().output, op));
  trial.require_input_untouched();
  const standfast::Group again = world.shrink().value();
  require(again.size() == world.size(), "nobody is lost");
  require_usable(again, count);
}

}  // namespace program
