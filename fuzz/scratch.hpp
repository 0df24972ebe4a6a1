// Files for the parsers that take a path.
#pragma once

#include <string>
#include <string_view>

namespace standfast::fuzz {

/// This process's own folder, which is removed when it exits.
const std::string& scratch();

/// Makes or replaces a private file in there, with its folders, and returns its path.
std::string put_file(std::string_view name, std::string_view content);

}  // namespace standfast::fuzz
