#pragma once

#include <CLI/App.hpp>

#include "cli/run.hpp"

namespace standfast::cli {

Action define_report(CLI::App& command);

}  // namespace standfast::cli
