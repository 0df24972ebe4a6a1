#pragma once

#include "cli/command.hpp"

namespace standfast::cli {

/// `standfast doctor`: what this machine has for a job, and what to do about what it lacks.
Action define_doctor(CLI::App& command);

}  // namespace standfast::cli
