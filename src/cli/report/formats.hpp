// A job's past, for people and for Perfetto. docs/reports.md describes both.
#pragma once

#include <string>

#include "cli/report/timeline.hpp"

namespace standfast::cli::report {

/// One page of HTML, which needs no other file.
std::string page_of(const History& history, const Timeline& timeline);

/// In Chrome's JSON trace format.
std::string trace_of(const History& history, const Timeline& timeline);

}  // namespace standfast::cli::report
