#include "cli/display.hpp"

#include <fmt/core.h>

namespace standfast::cli {

std::string counted(std::size_t count, std::string_view thing) {
  return fmt::format("{} {}{}", count, thing, count == 1 ? "" : "s");
}

}  // namespace standfast::cli
