// What to say about a command line that is wrong.
#pragma once

#include <CLI/App.hpp>
#include <optional>
#include <string>

namespace standfast::cli {

/// A complaint if the parser has come upon a flag or a command that there is not, with the one that
/// may have been meant. It may be called after the parser has thrown.
std::optional<std::string> find_unknown_word(const CLI::App& app);

/// Adds the variable's name to a complaint about a flag that has its value from there.
std::string with_origin(const CLI::App& app, const std::string& complaint);

}  // namespace standfast::cli
