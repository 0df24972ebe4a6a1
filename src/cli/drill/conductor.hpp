#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "agent/options.hpp"
#include "standfast/error.hpp"

namespace standfast::cli::drill {

struct Plan {
  agent::Options options;  ///< If it has injections, no faults are drawn.
  std::uint64_t seed = 0;
  std::size_t faults = 5;  ///< In each round.
  std::size_t rounds = 1;
  std::vector<std::string> ignored;
  std::string logs;
};

/// Runs the drill, prints its account, and returns the exit status.
Result<int> conduct(const Plan& plan);

}  // namespace standfast::cli::drill
