#include <algorithm>
#include <string>

#include "standfast/state.hpp"

namespace standfast {

Bytes Memory::save_own() {
  Bytes saved;
  for (const auto region : own_) saved.insert(saved.end(), region.begin(), region.end());
  return saved;
}

Status Memory::load_own(std::span<const std::byte> saved) {
  std::size_t room = 0;
  for (const auto region : own_) room += region.size();
  if (room != saved.size()) {
    return Error(ErrorKind::invalid_argument, "the per-rank state has " + std::to_string(room) +
                                                  " bytes, and had " +
                                                  std::to_string(saved.size()));
  }
  for (const auto region : own_) {
    std::ranges::copy(saved.first(region.size()), region.begin());
    saved = saved.subspan(region.size());
  }
  return {};
}

}  // namespace standfast
