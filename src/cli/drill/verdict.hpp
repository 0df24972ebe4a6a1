// How a drill ends: its exit status, and its last words.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include "cli/drill/comparer.hpp"
#include "cli/drill/runner.hpp"

namespace standfast::cli::drill {

struct Verdict {
  int status = 0;
  std::string text;  ///< Whole lines.
};

Verdict passed(std::size_t pieces, std::size_t faults);
Verdict different(const Difference& difference, const Run& run);
/// `unseeded` are the generators that the loop draws from, and that begin otherwise in each run.
Verdict not_deterministic(const Difference& difference, const std::vector<std::string>& unseeded);
/// `first` and `later` are the records of one rank.
Verdict begins_elsewhere(const Records& first, const Records& later);
/// `output` is where all that the run printed is kept.
Verdict failed(const Run& run, const std::filesystem::path& output);
Verdict no_loop();
Verdict nothing_to_compare();
Verdict no_room_for_faults();
Verdict nothing_struck();
Verdict interrupted(int signal);

}  // namespace standfast::cli::drill
