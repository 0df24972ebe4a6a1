#pragma once

#include <functional>
#include <map>
#include <span>
#include <vector>

#include "membership/debate.hpp"

namespace standfast::membership {

/// How far the decrees have got. A host that joins is given this.
struct Standing {
  Slot applied{};
  Instant time;
  std::map<HostId, std::uint64_t> motions;  ///< How many of each host's have counted.
  Slot floor{};                             ///< Every host has applied this much.
  std::vector<Decree> recent;               ///< Those above the floor, for whoever lacks them.
  SF_FIELDS(applied, time, motions, floor, recent)
};

/// What one host knows to have been chosen.
struct Minutes {
  using Post = std::function<void(std::span<const HostId>, const Debate&)>;

  [[nodiscard]] Slot next() const { return successor(standing.applied); }

  void send(HostId host, const Debate& message) const { post({&host, 1}, message); }

  /// Sends a host that has applied `theirs` the decrees that it lacks.
  void update(HostId host, Slot theirs) const {
    for (const Decree& decree : standing.recent) {
      if (decree.slot > theirs) send(host, Chosen{decree});
    }
  }

  void raise_floor(Slot slot) {
    if (slot <= standing.floor) return;
    standing.floor = slot;
    std::erase_if(standing.recent, [&](const Decree& decree) { return decree.slot <= slot; });
  }

  HostId self{};
  Duration timeout{};  ///< A host that is silent for so long is lost.
  Post post;           ///< To any hosts, this one too.
  Standing standing;
  Roll roll;
};

}  // namespace standfast::membership
