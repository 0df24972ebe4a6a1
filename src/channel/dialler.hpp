#pragma once

#include <memory>
#include <string>
#include <vector>

#include "channel/handshake.hpp"

namespace standfast::channel {

/// Tries one peer's addresses in turn, without waiting for one to fail before it starts the next.
/// It has at most one connection to each, so a peer that is slow to accept is not flooded.
class Dialler {
 public:
  /// An address that only `prefer` has named stays, and so does what is known of the others.
  void set(const std::vector<wire::Address>& addresses);
  /// It is known to work, so it is tried first.
  void prefer(const wire::Address& address);
  /// The preferred address gives links that carry nothing, so it is tried last.
  void pass_over();
  [[nodiscard]] bool has_addresses() const { return !routes_.empty(); }

  /// Gives a handshake that is done, if one is.
  std::unique_ptr<Handshake> advance(Office& office, PeerId peer, Instant now);
  /// Gives up all attempts, and forgets what came of them.
  void stop();

  /// Each address, and what came of it.
  [[nodiscard]] std::string account() const;
  /// Whether some machine has taken a connection that no process has answered.
  [[nodiscard]] bool kept_waiting() const;

 private:
  struct Route {
    wire::Address address;
    bool listed = true;  ///< By `set`.
    std::unique_ptr<Handshake> attempt;
    Instant next_try = Instant::min();
    Duration pause{};
    std::string outcome;  ///< Of the last attempt.
    bool kept_waiting =
        false;  ///< The present one has been, for long enough to say more than that.
  };

  bool review(Route& route, Instant now);

  std::vector<Route> routes_;
  Instant next_start_ = Instant::min();
};

}  // namespace standfast::channel
