#pragma once

#include <CLI/App.hpp>

#include "cli/command.hpp"

namespace standfast::cli {

struct RunFlags;

/// Adds the flags of `standfast run` to a subcommand, which leaves the program in `remaining()`.
void define_run_flags(CLI::App& command, RunFlags& typed);

Action define_run(CLI::App& command);

}  // namespace standfast::cli
