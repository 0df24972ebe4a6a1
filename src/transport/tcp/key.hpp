// The job's key: where it comes from, and what is taken for one.
#pragma once

#include <cstddef>
#include <string>

#include "standfast/error.hpp"

namespace standfast::transport::tcp {

inline constexpr std::size_t kShortestKey = 16;   // A shorter key is refused.
inline constexpr std::size_t kLongestKey = 4096;  // So is a longer one.

/// STANDFAST_KEY, or else what `key_file` holds, or else what the user's default key file holds,
/// which is made if need be. Without a byte order mark or surrounding white space.
Result<std::string> find_key(const std::string& key_file);

/// Its path, whether it exists or not.
Result<std::string> default_key_file();

/// From the kernel's generator.
std::string random_bytes(std::size_t count);

}  // namespace standfast::transport::tcp
