// Text for a person at a terminal.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace standfast::cli {

/// "1 rank", "2 ranks".
std::string counted(std::size_t count, std::string_view thing);

}  // namespace standfast::cli
