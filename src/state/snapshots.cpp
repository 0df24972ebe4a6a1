#include "state/snapshots.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "base/try.hpp"

namespace standfast::state {

Status Snapshots::check_room(std::size_t bytes, std::size_t neighbours, bool buddied) {
  const auto each = static_cast<double>(bytes);
  const double cost = 2 * each * static_cast<double>(neighbours) * (buddied ? 2 : 1);
  return check_memory(
      cost, fmt::format("snapshots need {} of this host's memory: two of {} for {}{}",
                        name_bytes(cost), name_bytes(each),
                        neighbours == 1 ? "its rank" : fmt::format("each of {} ranks", neighbours),
                        buddied ? ", and as many copies for another host" : ""));
}

Status Snapshots::reserve(std::size_t bytes) {
  for (Slot& slot : slots_) SF_TRY(slot.reserve(bytes));
  return {};
}

Status Snapshots::take(wire::Stamp stamp, const Portion& portion, std::optional<wire::Stamp> keep) {
  SF_TRY(vault_.await_buddy());
  const auto worth = [&, kept = keep ? find(*keep) : std::nullopt](std::size_t slot) {
    return std::tuple(kept == slot, slots_[slot].is_whole(), slots_[slot].mark().serial);
  };
  const std::uint64_t last = std::max(slots_[0].mark().serial, slots_[1].mark().serial);
  return slots_[worth(1) < worth(0) ? 1 : 0].write({last + 1, stamp}, portion);
}

std::vector<wire::Stamp> Snapshots::list() const {
  std::set<wire::Stamp> stamps;
  for (const Slot& slot : slots_) {
    if (slot.is_whole()) stamps.insert(slot.mark().stamp);
  }
  return {stamps.begin(), stamps.end()};
}

Result<Portion> Snapshots::open(wire::Stamp stamp) const {
  if (const std::optional<std::size_t> slot = find(stamp)) return slots_[*slot].read();
  return Error(ErrorKind::system, fmt::format("no snapshot is kept for step {} of view {}",
                                              number(stamp.step), number(stamp.view)));
}

void Snapshots::drop() {
  for (Slot& slot : slots_) slot.clear();
}

std::optional<std::size_t> Snapshots::find(wire::Stamp stamp) const {
  const std::size_t newer = slots_[1].mark().serial > slots_[0].mark().serial ? 1 : 0;
  for (const std::size_t slot : {newer, 1 - newer}) {
    if (slots_[slot].is_whole() && slots_[slot].mark().stamp == stamp) return slot;
  }
  return std::nullopt;
}

}  // namespace standfast::state
