#pragma once

#include <CLI/App.hpp>

#include "cli/run.hpp"

namespace standfast::cli {

Action define_status(CLI::App& command);
Action define_why(CLI::App& command);

}  // namespace standfast::cli
