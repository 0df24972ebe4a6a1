#pragma once

#include <string>
#include <utility>

#include "standfast/error.hpp"

namespace standfast::cli {

/// The error for a command line, or a file that it names, that is wrong.
inline Error refuse(std::string reason) { return {ErrorKind::invalid_argument, std::move(reason)}; }

}  // namespace standfast::cli
