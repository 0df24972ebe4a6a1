// The files in /dev/shm through which the two ends of a link on the shm provider find each other.
// Each is removed as soon as the other end has mapped it, and names the process that made it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace standfast::transport::fabric {

/// For a file of this process. More may be added to its end.
std::string make_file_name();

/// The process that made the name, if it is one that this process can see.
std::optional<int> maker_of(std::string_view name);

/// Removes the files of processes that were killed before they could.
void remove_leftovers();

}  // namespace standfast::transport::fabric
