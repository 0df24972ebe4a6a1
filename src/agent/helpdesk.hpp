#pragma once

#include <cstdint>

#include "agent/intercom.hpp"
#include "agent/options.hpp"
#include "agent/relay.hpp"
#include "agent/surveyor.hpp"

namespace standfast::agent {

/// Serves the job's operator: `standfast ctl`, `status` and `why`, and the status page. The agent's
/// thread owns it.
class Helpdesk {
 public:
  /// Once the host is admitted. What cannot be opened gets a warning.
  Helpdesk(const Options& options, Relay& relay, const Surveyor::Ties& ties);

  Surveyor& surveyor() { return surveyor_; }
  void act(const recovery::Order& order);
  /// As Intercom's.
  void close(const recovery::Finished& ending) {
    intercom_.close(ending, ties_.delegate.ledger().roll().over);
  }

 private:
  void show(std::uint64_t caller, insight::Detail detail);
  void pass_on(const recovery::Answered& answer);

  const Options& options_;
  Surveyor::Ties ties_;
  Surveyor surveyor_{ties_};
  Intercom intercom_;
};

}  // namespace standfast::agent
