#pragma once

#include "cli/bench/communicator.hpp"
#include "cli/bench/plan.hpp"

namespace standfast::cli::bench {

/// Does one rank's part of the plan, and returns its exit status. Rank 0 prints the report.
Result<int> run_rank(Communicator& world, const Flags& flags, const Plan& plan);

}  // namespace standfast::cli::bench
