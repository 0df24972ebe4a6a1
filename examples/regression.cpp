// Fits a linear model by stochastic gradient descent, and survives the loss of any rank.
//
//   standfast run -n 4 build/examples/regression
//   standfast run -n 4 --inject kill:rank=2,step=100 build/examples/regression
//
// Both print the same weights, to the last bit.

#include <array>
#include <cstddef>
#include <iostream>
#include <numeric>
#include <random>
#include <standfast/standfast.hpp>

namespace {

using Vector = std::array<double, 4>;

constexpr Vector kTruth{2, -1, 0.5, 3};
constexpr int kBatch = 32;
constexpr double kRate = 0.05;

double dot(const Vector& a, const Vector& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

/// The gradient of the squared error on a batch of noisy samples.
Vector gradient_at(const Vector& weights, std::mt19937_64& random) {
  std::normal_distribution<double> normal;
  Vector gradient{};
  for (int sample = 0; sample < kBatch; ++sample) {
    Vector x;
    for (double& feature : x) feature = normal(random);
    const double error = dot(weights, x) - (dot(kTruth, x) + (0.1 * normal(random)));
    for (std::size_t i = 0; i < x.size(); ++i) gradient[i] += error * x[i] / kBatch;
  }
  return gradient;
}

}  // namespace

int main() {
  standfast::Job job = standfast::init().value();
  standfast::Group& world = job.world();

  Vector weights{};
  std::mt19937_64 random(world.rank());
  standfast::Memory state;
  state.replicated(weights).per_rank(random);

  const standfast::Status status =
      job.protect(state).run({.total = 200}, [&](standfast::Loop& step) {
        Vector gradient = gradient_at(weights, random);
        standfast::Status averaged = world.allreduce(gradient, standfast::Op::average);
        if (averaged.ok() && step.commit()) {
          for (std::size_t i = 0; i < weights.size(); ++i) weights[i] -= kRate * gradient[i];
        }
        return averaged;
      });
  if (!status.ok()) {
    std::cerr << status.error().message() << '\n';
    return 1;
  }
  if (world.rank() == 0) {
    std::cout.precision(17);
    for (const double weight : weights) std::cout << weight << '\n';
  }
}
