// A program that decides how a job answers its faults: `standfast run --orchestrator PROGRAM`.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "standfast/error.hpp"
#include "standfast/recovery.hpp"
#include "standfast/types.hpp"

namespace standfast {

/// Any callback may be empty. They run one at a time, on the thread that calls `serve`.
struct Orchestrator {
  struct Registration {
    std::string name;  ///< The job's.
    std::string host;
    Seconds timeout{};  ///< For each answer.
  };

  struct Fault {
    int rank = 0;  ///< As it was numbered at the start.
    FaultKind kind = FaultKind::process;
    std::string text;
  };

  struct Offer {
    std::uint64_t step = 0;  ///< The furthest boundary that the job has been at.
    std::vector<Fault> faults;
    std::vector<Strategy> strategies;  ///< The built-in policy would take the first.
  };

  struct Choice {
    Strategy strategy = Strategy::exit;  ///< One that was not offered ends the job.
    std::vector<int> faulty{};           ///< More ranks to treat as damaged.
  };

  /// Once, before the job starts. After an error the job runs under the built-in policy.
  std::function<Status(const Registration&)> registered{};
  /// An error is a refusal, which ends the job. Without it, the first strategy is taken.
  std::function<Result<Choice>(const Offer&)> decide{};
  /// With the exit status of this host's `standfast run`. The program has two seconds left.
  std::function<void(int status, const std::string& reason)> ended{};
};

/// Answers the agent on standard input and output, until the job ends. From this call on, what the
/// program prints to standard output goes to standard error.
STANDFAST_API Status serve(const Orchestrator& orchestrator);

}  // namespace standfast
