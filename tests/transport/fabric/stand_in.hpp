// A real provider, dressed up as one for hardware: it has every registration mode, fails the test
// if a rule of theirs is broken, and misbehaves on request.
#pragma once

#include <cstddef>
#include <string>

#include "transport/fabric/library.hpp"

namespace standfast::transport::fabric {

struct Conduct {
  std::string provider = "tcp";
  bool has_descriptor = true;    ///< For its completion queues, if the real one has.
  bool reverses = false;         ///< Each batch of completions.
  bool outlives_memory = false;  ///< An endpoint cannot be closed while memory is bound to it.
  bool refuses = false;          ///< Every send returns EAGAIN.
  bool loses = false;            ///< Every message is sent, and none arrives.
  bool hoards = false;           ///< No send completes.
  bool registers = true;
};

struct Tally {
  std::size_t endpoints_opened = 0;
  std::size_t registrations = 0;
  std::size_t open_domains = 0;
};

/// For all that is opened through `stand_in`. It may change at any time.
Conduct& conduct();
Tally& tally();
Library stand_in();

}  // namespace standfast::transport::fabric
