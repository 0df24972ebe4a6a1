// Solves Poisson's equation on a square by conjugate gradients. Each rank has a strip of the grid,
// and no other rank has a copy of it, so after a fault all go back to the last snapshot.
//
//   standfast run -n 4 build/examples/solver
//   standfast run -n 4 --inject kill:rank=2,step=37,at=recv build/examples/solver
//
// Both print the same residual, and the same hash of the solution.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <iostream>
#include <numeric>
#include <span>
#include <standfast/standfast.hpp>
#include <stdexcept>
#include <utility>
#include <vector>

namespace {

using standfast::Group;
using Strip = std::vector<double>;

constexpr std::size_t kSide = 48;
constexpr double kTolerance = 1e-8;

/// The five-point stencil, with zeros around the square.
Strip laplacian(Group& world, const Strip& strip) {
  Strip padded(kSide + strip.size() + kSide);
  std::ranges::copy(strip, padded.begin() + kSide);
  std::vector<standfast::Work> halos;
  const auto exchange = [&](int peer, std::span<const double> edge, std::span<double> halo) {
    if (peer < 0 || peer == world.size()) return;
    halos.push_back(world.start_send(edge, peer));
    halos.push_back(world.start_recv(halo, {.source = peer}));
  };
  exchange(world.rank() - 1, std::span(strip).first(kSide), std::span(padded).first(kSide));
  exchange(world.rank() + 1, std::span(strip).last(kSide), std::span(padded).last(kSide));
  for (const standfast::Work& halo : halos) halo.wait().value();

  Strip result(strip.size());
  for (std::size_t i = 0; i < strip.size(); ++i) {
    const double left = i % kSide > 0 ? strip[i - 1] : 0;
    const double right = (i + 1) % kSide > 0 ? strip[i + 1] : 0;
    result[i] = 4 * strip[i] - left - right - padded[i] - padded[i + (2 * kSide)];
  }
  return result;
}

double dot(Group& world, const Strip& a, const Strip& b) {
  std::array sum{std::inner_product(a.begin(), a.end(), b.begin(), 0.0)};
  world.allreduce(sum, standfast::Op::sum).value();
  return sum[0];
}

/// The source is 1 in every cell, and the first guess is 0.
struct Solver {
  explicit Solver(std::size_t cells) : solution(cells), residual(cells, 1), direction(cells, 1) {}

  void iterate(Group& world) {
    const Strip image = laplacian(world, direction);
    const double length = squares / dot(world, direction, image);
    for (std::size_t i = 0; i < image.size(); ++i) {
      solution[i] += length * direction[i];
      residual[i] -= length * image[i];
    }
    const double before = std::exchange(squares, dot(world, residual, residual));
    for (std::size_t i = 0; i < image.size(); ++i) {
      direction[i] = residual[i] + squares / before * direction[i];
    }
  }

  Strip solution;
  Strip residual;
  Strip direction;
  double squares = kSide * kSide;  ///< Of the whole residual.
};

/// The residual is worked out afresh, so that it vouches for the solution.
void print(Group& world, const Strip& solution) {
  Strip residual = laplacian(world, solution);
  for (double& cell : residual) cell = 1 - cell;
  const double norm = std::sqrt(dot(world, residual, residual));
  std::array<std::uint64_t, 1> hash{static_cast<std::uint64_t>(world.rank())};
  for (const double cell : solution) {
    hash[0] = (hash[0] ^ std::bit_cast<std::uint64_t>(cell)) * 0x100000001B3U;
  }
  world.allreduce(hash, standfast::Op::sum).value();
  if (world.rank() == 0) std::cout << "residual " << norm << "\nhash " << hash[0] << '\n';
}

}  // namespace

int main() try {
  standfast::Job job = standfast::init().value();
  Group& world = job.world();
  const std::size_t rank = world.rank();
  const std::size_t size = world.size();
  if (size > kSide) throw std::invalid_argument("there are more ranks than rows");
  Solver solver(((kSide * (rank + 1) / size) - (kSide * rank / size)) * kSide);

  standfast::Memory state;
  state.sharded(solver.solution, "solution")
      .sharded(solver.residual, "residual")
      .sharded(solver.direction, "direction")
      .replicated(solver.squares, "squares");

  const auto step = [&](standfast::Loop& loop) -> standfast::Status {
    try {
      solver.iterate(world);
    } catch (const standfast::Exception& fault) {
      return fault.error();  // The loop repairs it. An exception would be a fault of this rank.
    }
    if (std::sqrt(solver.squares) < kTolerance) loop.stop();
    return {};
  };
  job.protect(state, {.snapshot_every = 10}).run({.total = 1000}, step).value();
  print(world, solver.solution);
} catch (const std::exception& problem) {
  std::cerr << problem.what() << '\n';
  return 1;
}
