// Text for a person at a terminal.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace standfast::cli {

/// "1 rank", "2 ranks".
std::string counted(std::size_t count, std::string_view thing);

/// With a space for each control character, or for each but the ends of `lines`. Names, labels and
/// causes come from programs, and must not steer a terminal.
std::string printable(std::string text, bool lines = false);

}  // namespace standfast::cli
