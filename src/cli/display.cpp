#include "cli/display.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace standfast::cli {

std::string counted(std::size_t count, std::string_view thing) {
  return fmt::format("{} {}{}", count, thing, count == 1 ? "" : "s");
}

std::string printable(std::string text, bool lines) {
  const auto steers = [&](unsigned char byte) {
    return (byte < ' ' && !(lines && byte == '\n')) || byte == '\x7f';
  };
  std::ranges::replace_if(text, steers, ' ');
  return text;
}

}  // namespace standfast::cli
