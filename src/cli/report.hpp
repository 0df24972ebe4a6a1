#pragma once

#include <CLI/App.hpp>

#include "cli/command.hpp"

namespace standfast::cli {

Action define_report(CLI::App& command);

}  // namespace standfast::cli
