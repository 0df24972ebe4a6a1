// The measuring loop, for any collective and any library.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/try.hpp"
#include "cli/bench/communicator.hpp"
#include "cli/bench/workload.hpp"

namespace standfast::cli::bench {

/// How many batches of calls to run.
struct Batches {
  static constexpr std::size_t kFewest = 5;

  std::size_t count = 0;
  /// Once this has passed, and kFewest have run, no more begin. On cores that other programs use
  /// too, a call can take a thousand times its usual time.
  std::optional<Seconds> patience{};
};

struct Repeats {
  Batches warm_up;
  Batches timed;  ///< At least one.
};

/// The same on all ranks.
struct Measurement {
  Seconds time{};           ///< Of one call: the median over batches of the slowest rank's time.
  std::int64_t wrong = 0;   ///< Elements, over all ranks and all calls, the warm-up's included.
  std::size_t batches = 0;  ///< Those that were timed.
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

/// Runs batches, adding this rank's wrong elements to `wrong`, and returns its time in each.
inline Result<std::vector<double>> run_batches(Communicator& world, Workload& workload,
                                               Batches batches, std::int64_t& wrong) {
  std::vector<double> times;
  times.reserve(batches.count);
  const auto start = std::chrono::steady_clock::now();
  while (times.size() < batches.count) {
    if (batches.patience && times.size() >= Batches::kFewest) {
      std::int32_t late = std::chrono::steady_clock::now() - start > *batches.patience ? 1 : 0;
      SF_TRY(combine(world, std::span(&late, 1), Op::max));
      if (late != 0) break;
    }
    workload.rewrite();
    const Result<Seconds> time = time_batch(world, workload.calls());
    SF_TRY(time);
    wrong += static_cast<std::int64_t>(workload.count_wrong());
    times.push_back(time.value().count());
  }
  return times;
}

/// Collective.
inline Result<Measurement> measure(Communicator& world, Workload& workload,
                                   const Repeats& repeats) {
  std::int64_t wrong = 0;
  SF_TRY(run_batches(world, workload, repeats.warm_up, wrong));
  Result<std::vector<double>> timed = run_batches(world, workload, repeats.timed, wrong);
  SF_TRY(timed);
  std::vector<double>& times = timed.value();
  std::int64_t total = wrong;
  SF_TRY(combine(world, times, Op::max));
  SF_TRY(combine(world, std::span(&total, 1), Op::sum));
  // The library that adds up the faults may be the faulty one, and must not hide this rank's.
  return Measurement{Seconds(median(times)), std::max(total, wrong), times.size()};
}

}  // namespace standfast::cli::bench
