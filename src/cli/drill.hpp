#pragma once

#include "cli/command.hpp"

namespace standfast::cli {

/// Adds the flags of `standfast drill` to its subcommand.
Action define_drill(CLI::App& command);

}  // namespace standfast::cli
