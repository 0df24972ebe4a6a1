#include "os/caches.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <string>

namespace standfast::os {
namespace {

template <typename Value>
Value first_word(const std::filesystem::path& file) {
  Value value{};
  std::ifstream(file) >> value;
  return value;
}

}  // namespace

wire::Caches caches_for(std::size_t ranks, const Processors& processors,
                        const std::filesystem::path& folder) {
  std::map<int, std::map<std::string, std::size_t>> sizes;  // By level, and by who shares it.
  for (const int processor : processors) {
    for (int index = 0;; ++index) {
      const auto cache = folder / fmt::format("cpu{}/cache/index{}", processor, index);
      const auto bytes = first_word<std::size_t>(cache / "size") * limits::kKiB;
      if (bytes == 0) break;
      if (first_word<std::string>(cache / "type") == "Instruction") continue;
      sizes[first_word<int>(cache / "level")][first_word<std::string>(cache / "shared_cpu_list")] =
          bytes;
    }
  }
  wire::Caches caches;
  for (const auto& [level, each] : sizes) {
    std::size_t least = each.begin()->second;
    std::size_t all = 0;
    for (const auto& [sharers, bytes] : each) {
      least = std::min(least, bytes);
      all += bytes;
    }
    if (level == 1) caches.first = least;
    if (level == 2) caches.second = least;
    if (level >= 2) caches.last = all / ranks;
  }
  return caches;
}

}  // namespace standfast::os
