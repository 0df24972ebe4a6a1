#pragma once

#include <CLI/App.hpp>

#include "cli/command.hpp"

namespace standfast::cli {

/// Adds the benchmarks of `standfast bench`, and their flags, to its subcommand.
Action define_bench(CLI::App& command);

}  // namespace standfast::cli
