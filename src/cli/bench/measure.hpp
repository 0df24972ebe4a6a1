// The measuring loop, for any collective and any library.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/try.hpp"
#include "cli/bench/communicator.hpp"

namespace standfast::cli::bench {

/// How many batches of calls to run.
struct Repeats {
  std::size_t warm_up = 0;
  std::size_t timed = 1;
};

/// The same on all ranks.
struct Measurement {
  Seconds time{};          ///< Of one call: the median over batches of the slowest rank's time.
  std::int64_t wrong = 0;  ///< Elements, over all ranks and all calls, the warm-up's included.
};

/// Reorders `samples`, of which there is at least one.
inline double median(std::span<double> samples) {
  std::ranges::sort(samples);
  return (samples[(samples.size() - 1) / 2] + samples[samples.size() / 2]) / 2;
}

inline Status barrier(Communicator& world) { return world.run({.kind = Collective::barrier}); }

/// Reduces the benchmark's own figures, in place.
inline Status combine(Communicator& world, Output figures, Op op) {
  return world.run({.kind = Collective::allreduce, .input = figures, .output = figures, .op = op});
}

/// This rank's time for one of `calls`.
inline Result<Seconds> time_batch(Communicator& world, std::span<const Call> calls) {
  // Ranks leave a barrier far apart if one of them fell asleep in it. In the second none does.
  SF_TRY(barrier(world));
  SF_TRY(barrier(world));
  const auto start = std::chrono::steady_clock::now();
  for (const Call& call : calls) SF_TRY(world.run(call));
  const Seconds time = std::chrono::steady_clock::now() - start;
  // A rank that went on to check would take its core, or memory's bandwidth, from one still timed.
  SF_TRY(barrier(world));
  return time / static_cast<double>(calls.size());
}

/// Collective. A workload has `rewrite`, `calls` and `count_wrong`, as Allreduce does.
template <typename Workload>
Result<Measurement> measure(Communicator& world, Workload& workload, Repeats repeats) {
  std::vector<double> times;
  times.reserve(repeats.timed);
  std::int64_t wrong = 0;
  for (std::size_t batch = 0; batch < repeats.warm_up + repeats.timed; ++batch) {
    workload.rewrite();
    const Result<Seconds> time = time_batch(world, workload.calls());
    SF_TRY(time);
    wrong += static_cast<std::int64_t>(workload.count_wrong());
    if (batch >= repeats.warm_up) times.push_back(time.value().count());
  }
  std::int64_t total = wrong;
  SF_TRY(combine(world, times, Op::max));
  SF_TRY(combine(world, std::span(&total, 1), Op::sum));
  // The library that adds up the faults may be the faulty one, and must not hide this rank's.
  return Measurement{Seconds(median(times)), std::max(total, wrong)};
}

}  // namespace standfast::cli::bench
