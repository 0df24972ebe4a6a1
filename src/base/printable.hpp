#pragma once

#include <string>
#include <string_view>

namespace standfast {

/// With a space for each control character, or for each but the ends of `lines`. Names, labels and
/// causes come from programs, and must not steer a terminal.
std::string printable(std::string_view text, bool lines = false);

}  // namespace standfast
