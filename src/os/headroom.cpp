#include "os/headroom.hpp"

#include <algorithm>
#include <fstream>
#include <optional>
#include <sstream>

#include "base/limits.hpp"

namespace standfast::os {
namespace {

using std::filesystem::path;

/// The names that one version of cgroups uses.
struct Hierarchy {
  const char* mount;
  const char* limit;
  const char* usage;
  const char* totals;  ///< Stands before the statistics that count descendants too.
};

constexpr Hierarchy kFirst{"sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes",
                           "total_"};
constexpr Hierarchy kSecond{"sys/fs/cgroup", "memory.max", "memory.current", ""};

/// The number that follows `key` at the start of a line.
std::optional<std::uint64_t> read_number(const path& file, const std::string& key = {}) {
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    std::uint64_t value = 0;
    if (line.starts_with(key) && std::istringstream(line.substr(key.size())) >> value) return value;
  }
  return std::nullopt;
}

/// The kernel evicts cached files before it kills, so they count as free.
std::optional<std::uint64_t> room_in(const path& folder, const Hierarchy& names) {
  const std::optional<std::uint64_t> limit = read_number(folder / names.limit);
  if (!limit) return std::nullopt;
  std::uint64_t used = read_number(folder / names.usage).value_or(0);
  for (const char* cache : {"active_file ", "inactive_file "}) {
    const std::string key = std::string(names.totals) + cache;
    used -= std::min(used, read_number(folder / "memory.stat", key).value_or(0));
  }
  return *limit - std::min(*limit, used);
}

}  // namespace

Headroom headroom(const path& root) {
  Headroom least;
  if (const auto available = read_number(root / "proc/meminfo", "MemAvailable:"))
    least.bytes = *available * limits::kKiB;

  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string id, controllers, name; std::getline(memberships, id, ':') &&
                                          std::getline(memberships, controllers, ':') &&
                                          std::getline(memberships, name);) {
    if (!controllers.empty() && controllers != "memory") continue;
    const Hierarchy& names = controllers.empty() ? kSecond : kFirst;
    // Every ancestor's limit holds too. A container may see only the top one, as its own.
    for (path group = name;; group = group.parent_path()) {
      const auto room = room_in(root / names.mount / group.relative_path(), names);
      if (room && *room < least.bytes) least = {*room, group.string()};
      if (!group.has_relative_path()) break;
    }
  }
  return least;
}

}  // namespace standfast::os
