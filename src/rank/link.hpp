#pragma once

#include <functional>
#include <vector>

#include "os/fd.hpp"
#include "wire/flight_log.hpp"
#include "wire/messages.hpp"

namespace standfast::rank {

struct Delivery {
  wire::ToRank message;
  std::vector<os::Fd> files;
};

/// A rank's tie to the controller and the table.
class Link {
 public:
  Link() = default;
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  Link(Link&&) = delete;
  Link& operator=(Link&&) = delete;
  virtual ~Link() = default;

  /// From now on the link's thread hands each message to `handler`.
  virtual void listen(std::function<void(Delivery)> handler) = 0;
  /// Hangs up, and waits until the handler has returned.
  virtual void close() = 0;

  /// From any thread. It never calls the handler itself.
  virtual void send(const wire::FromRank& message) = 0;
  virtual wire::FlightLog& log() = 0;
};

}  // namespace standfast::rank
