#pragma once

#include <CLI/App.hpp>

#include "cli/command.hpp"

namespace standfast::cli {

/// Adds the verbs of `standfast ctl`, and their flags, to its subcommand.
Action define_ctl(CLI::App& command);

}  // namespace standfast::cli
