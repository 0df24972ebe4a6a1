#pragma once

#include <CLI/App.hpp>

#include "cli/command.hpp"

namespace standfast::cli {

Action define_status(CLI::App& command);
Action define_why(CLI::App& command);

}  // namespace standfast::cli
