#pragma once

#include <string>
#include <string_view>

namespace standfast::cli {

/// The text with U+FFFD for each byte that is no part of a character in UTF-8.
std::string mend_utf8(std::string_view text);

}  // namespace standfast::cli
