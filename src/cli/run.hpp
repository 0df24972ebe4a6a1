#pragma once

#include <CLI/App.hpp>
#include <functional>

#include "standfast/error.hpp"

namespace standfast::cli {

/// Does what a parsed subcommand asks for, and returns the exit status.
using Action = std::function<Result<int>()>;

/// Adds the flags of `standfast run` to its subcommand.
Action define_run(CLI::App& command);

}  // namespace standfast::cli
