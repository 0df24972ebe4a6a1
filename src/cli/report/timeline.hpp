// What a job's events add up to: who held each rank when, and how each fault was dealt with.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cli/report/history.hpp"

namespace standfast::cli::report {

// Times are seconds since the first event.

/// One process's time as a rank.
struct Holding {
  double from = 0;
  double to = 0;
  std::string pid;
  std::string host;  ///< Empty if that host's file is missing.
  bool replacement = false;
  std::string fate{};  ///< Completes its name, if it did not last: "was killed by SIGKILL".
};

/// The time from the milestone before, or from when the fault was found, up to this one.
struct Phase {
  const char* milestone = "";
  double to = 0;
};

/// From a fault, or a planned stop, to the next commit. It takes in faults that come before that.
struct Incident {
  double from = 0;
  double to = 0;
  std::vector<Phase> phases{};  ///< In order of time.
  std::set<Rank> ranks{};
  std::vector<std::string> causes{};
  std::string strategy{};
  std::string origin{};
  std::optional<std::string> step{};  ///< That was committed. Without one, it was not repaired.
  bool planned = false;
};

struct Timeline {
  double origin = 0;  ///< In Unix seconds.
  double length = 0;
  std::vector<std::vector<Holding>> ranks;
  std::vector<Incident> incidents;  ///< They do not overlap.
};

Timeline lay_out(const History& history);

}  // namespace standfast::cli::report
