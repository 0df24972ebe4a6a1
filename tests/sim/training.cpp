#include "sim/training.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "base/try.hpp"

namespace standfast::sim {

using state::Stepper;

void Trainer::play(Process& process) {
  Model model{.noise = static_cast<std::uint64_t>(process.rank())};
  Memory state;
  state.replicated(model.weights).replicated(model.scale).per_rank(model.noise);
  Stepper loop = process.protect(state);
  Status status = loop.begin({.total = steps_});
  while (status.ok()) {
    const Result<bool> more = loop.next();
    if (!more.ok() || !more.value()) break;
    status = train(process, loop, model);
  }
  warnings += process.warnings();
  if (!status.ok() && loop.status().ok()) {
    process.fail(status.error().message());
  } else if (loop.status().ok()) {
    results[process.rank()] = model;
  } else {
    errors[process.rank()] = loop.status().error().message();
  }
}

Status Trainer::train(Process& process, Stepper& loop, Model& model) {
  EXPECT_TRUE(number(loop.step()) == commits || process.outcast)
      << "a committed step ran again, or one was skipped";
  std::vector<float> gradient = model.weights;
  for (float& value : gradient) {
    model.noise = (model.noise * 6364136223846793005U) + 1;
    value += static_cast<float>(model.noise >> 40U) * model.scale;
  }
  float norm = gradient[0];
  const bool reduced =
      process.run({Collective::allreduce, gradient, gradient}).ok() &&
      process.run({Collective::allreduce, std::span(&norm, 1), std::span(&norm, 1)}).ok();
  if (reduced && hook_) SF_TRY(hook_(process, loop, false));
  if (!reduced || !loop.commit()) return {};
  commits = std::max(commits, number(loop.step()) + 1);
  model.weights = gradient;
  process.pause();  // It may die with half an update.
  model.scale = 1 / norm;
  return hook_ ? hook_(process, loop, true) : Status();
}

std::map<int, Model> fault_free(std::size_t ranks, std::uint64_t steps) {
  Training clean({.ranks = ranks}, steps);
  clean.job.settle();
  EXPECT_EQ(clean.results.size(), ranks);
  EXPECT_EQ(clean.warnings, 0);
  return clean.results;
}

}  // namespace standfast::sim
