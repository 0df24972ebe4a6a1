#include "base/printable.hpp"

namespace standfast {

std::string printable(std::string_view text, bool lines) {
  std::string shown;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (shown.ends_with('\xc2') && byte >> 5U == 4) {  // U+0080 to U+009F steer too.
      shown.back() = ' ';
    } else {
      const bool steers = (byte < ' ' && !(lines && byte == '\n')) || byte == '\x7f';
      shown += steers ? ' ' : letter;
    }
  }
  return shown;
}

}  // namespace standfast
