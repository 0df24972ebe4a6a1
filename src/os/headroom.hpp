#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>
#include <string>

namespace standfast::os {

/// The memory that this process can still take without swapping or being killed.
struct Headroom {
  std::uint64_t bytes = std::numeric_limits<std::uint64_t>::max();  ///< If nothing is known.
  std::string cgroup;  ///< Whose limit decides it. Empty if the machine's memory does.
};

/// `root` is where /proc and /sys are.
Headroom headroom(const std::filesystem::path& root = "/");

}  // namespace standfast::os
