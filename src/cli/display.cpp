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
  for (std::size_t at = 0; at + 1 < text.size(); ++at) {  // U+0080 to U+009F steer too.
    if (text[at] == '\xc2' && static_cast<unsigned char>(text[at + 1]) >> 5U == 4)
      text.replace(at, 2, " ");
  }
  return text;
}

}  // namespace standfast::cli
