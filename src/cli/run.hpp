#pragma once

#include <CLI/App.hpp>
#include <functional>

#include "standfast/error.hpp"

namespace standfast::cli {

/// Does what a parsed subcommand asks for, and returns the exit status.
using Action = std::function<Result<int>()>;

struct RunFlags;

/// Adds the flags of `standfast run` to a subcommand, which leaves the program in `remaining()`.
void define_run_flags(CLI::App& command, RunFlags& typed);

Action define_run(CLI::App& command);

}  // namespace standfast::cli
