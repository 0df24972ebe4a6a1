// One client's one request, within limits of size and time.
#pragma once

#include <functional>
#include <string>

#include "os/fd.hpp"

namespace standfast::cli {

/// Reads a request and writes what `respond` makes of it. That is given the first line and `Host`
/// alone: no body, and no header that asks for ranges or compression, which cost time.
void attend(const os::Fd& client, const std::function<std::string(const std::string&)>& respond);

}  // namespace standfast::cli
