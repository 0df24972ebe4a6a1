// Float32 allreduces whose every element is checked, for trend_job.cpp and footprint_job.cpp.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <span>
#include <standfast/group.hpp>
#include <vector>

#include "trial.hpp"

namespace sums {

using Floats = std::span<float>;

/// On ordinary pages, aligned to one, and resident. It lasts as long as the process.
inline Floats allocate(std::size_t count) {
  const std::size_t bytes = count * sizeof(float);
  void* start = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  trial::require(start != MAP_FAILED, "cannot allocate a buffer");
  ::madvise(start, bytes, MADV_NOHUGEPAGE);
  const Floats floats(static_cast<float*>(start), count);
  std::ranges::fill(floats, -1.0F);
  return floats;
}

/// Small enough that every sum is exact. It differs between neighbours, and between turns.
inline float element(std::size_t index, unsigned turn) {
  return static_cast<float>(static_cast<int>((static_cast<unsigned>(index) + turn) % 4096));
}

inline void write(const standfast::Group& world, Floats input, unsigned turn) {
  const auto rank = static_cast<float>(world.rank());
  for (std::size_t index = 0; index < input.size(); ++index)
    input[index] = element(index, turn) + rank;
}

inline void check(const standfast::Group& world, Floats output, unsigned turn) {
  const auto ranks = static_cast<float>(world.size());
  const float ranks_sum = ranks * (ranks - 1) / 2;
  unsigned wrong = 0;
  for (std::size_t index = 0; index < output.size(); ++index)
    wrong |= output[index] != element(index, turn) * ranks + ranks_sum ? 1U : 0U;
  trial::require(wrong == 0, "an allreduce is wrong");
}

/// A job records its first 16 MiB of collectives for replacements. Steady ones come after those.
inline void pass_set_up(standfast::Group& world) {
  constexpr int kMebibytes = 17;
  std::vector<float> zeros((std::size_t{1} << 20) / sizeof(float));
  for (int call = 0; call < kMebibytes; ++call) world.allreduce(zeros, standfast::Op::sum).value();
}

/// In elements, from a command's sizes in bytes.
inline std::vector<std::size_t> read_counts(std::span<char*> sizes) {
  std::vector<std::size_t> counts;
  for (const char* size : sizes) counts.push_back(std::stoull(size) / sizeof(float));
  return counts;
}

}  // namespace sums
