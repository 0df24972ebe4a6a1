// What the subcommands have in common.
#pragma once

#include <CLI/App.hpp>
#include <functional>
#include <string>

#include "standfast/error.hpp"

namespace standfast::cli {

/// Does what a parsed subcommand asks for, and returns the exit status.
using Action = std::function<Result<int>()>;

/// A check for a flag's value: an unset shell variable must not pass for the default.
inline std::string is_given(const std::string& text) { return text.empty() ? "it is empty" : ""; }

/// For a command that is about a running job.
inline void add_job_name(CLI::App& command, std::string& name) {
  command.add_option("--name", name, "The job's name or id [your only job on this machine]")
      ->type_name("NAME")
      ->check(is_given)
      ->envname("STANDFAST_NAME");
}

}  // namespace standfast::cli
