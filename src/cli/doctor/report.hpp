// The doctor's findings, for people and for programs.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "cli/doctor/checks.hpp"

namespace standfast::cli::doctor {

struct Section {
  std::string name;
  Findings findings;
};

using Report = std::vector<Section>;

std::size_t count(const Report& report, State state);

std::string text_of(const Report& report);
std::string json_of(const Report& report);

}  // namespace standfast::cli::doctor
