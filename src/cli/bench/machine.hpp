// The cores and the memory that a benchmark runs on.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "standfast/error.hpp"
#include "standfast/types.hpp"

namespace standfast::cli::bench {

/// Gives the calling thread a core of its own, if it may run on as many as there are ranks. So a
/// launcher's own binding stays.
void bind_to_core(int rank, int ranks);

/// Whether the calling thread may run on one core only.
bool is_bound();

/// How long a cache line takes, one way, between the cores of ranks 0 and 1. Under a hypervisor
/// it changes as the cores are moved, and every collective's time changes with it.
Result<Seconds> probe_cache_line();

std::size_t physical_memory();

/// Private memory, on pages of the ordinary size unless `huge`, whatever the system's default is.
class Pages {
 public:
  static Result<Pages> map(std::size_t bytes, bool huge);

  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }

 private:
  Pages(std::shared_ptr<void> mapping, std::span<std::byte> bytes)
      : mapping_(std::move(mapping)), bytes_(bytes) {}

  std::shared_ptr<void> mapping_;
  std::span<std::byte> bytes_;
};

}  // namespace standfast::cli::bench
