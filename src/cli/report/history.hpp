// The events of a job's hosts, as one sequence.
#pragma once

#include <string>
#include <vector>

#include "cli/report/events.hpp"

namespace standfast::cli::report {

struct History {
  std::string name;
  std::string id;
  std::size_t ranks = 0;
  std::vector<std::string> sources;  ///< For each file, what its host is called.
  /// In order of time, and never empty. What several hosts have heard is here once.
  std::vector<Event> events;
  std::vector<std::string> notes;  ///< What a reader should know of the files.
};

/// It refuses files of different jobs, and two of one host.
Result<History> merge(std::vector<Log> logs);

}  // namespace standfast::cli::report
