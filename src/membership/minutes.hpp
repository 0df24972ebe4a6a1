#pragma once

#include <deque>
#include <functional>
#include <map>

#include "membership/debate.hpp"

namespace standfast::membership {

/// How far the decrees have got. A host that joins is given this, and not the decrees.
struct Standing {
  Slot applied{};
  Instant time;
  std::map<HostId, std::uint64_t> motions;  ///< How many of each host's have counted.
  SF_FIELDS(applied, time, motions)
};

/// What one host knows to have been chosen.
struct Minutes {
  using Send = std::function<void(HostId, const Debate&)>;

  [[nodiscard]] Slot next() const { return successor(standing.applied); }

  /// Sends a host that has applied `theirs` the decrees that it lacks.
  void update(HostId host, Slot theirs) const {
    for (const Decree& decree : recent) {
      if (decree.slot > theirs) send(host, Chosen{decree});
    }
  }

  void raise_floor(Slot slot) {
    floor = std::max(floor, slot);
    while (!recent.empty() && recent.front().slot <= floor) recent.pop_front();
  }

  HostId self{};
  Duration timeout{};  ///< A host that is silent for so long is lost.
  Send send;           ///< To any host, this one too.
  Standing standing;
  Roll roll;
  Slot floor{};
  std::deque<Decree> recent{};  ///< Those above the floor.
};

}  // namespace standfast::membership
