#pragma once

#include <list>

#include "channel/handshake.hpp"

namespace standfast::channel {

/// Accepted links whose handshakes are not over. Newcomers are always let in, at the cost of
/// whoever is least likely to be a peer, so strays cannot keep a peer out.
class Lobby {
 public:
  /// Accepts some of the links that wait. False if there were none.
  bool admit(Office& office, Instant now);
  /// Gives the handshakes that are done or refused. Those that failed or are late are closed.
  std::list<Handshake> advance(Instant now);

  /// Links are waiting for which there was no room, and no notice will come for them.
  [[nodiscard]] bool starved() const { return starved_; }

 private:
  bool evict_stray(Instant now, std::size_t newcomers);

  std::list<Handshake> guests_;  ///< The oldest first.
  bool starved_ = false;
};

}  // namespace standfast::channel
