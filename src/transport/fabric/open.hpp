// Links through libfabric. This is all that its users need, and it needs no header of libfabric.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "os/fd.hpp"
#include "transport/medium.hpp"

namespace standfast::transport::fabric {

struct Settings {
  std::string secret;
  /// This host's, the likeliest first. If they are loopback, no other machine may reach the medium.
  std::vector<std::string> addresses;
  std::size_t peers = 0;  ///< The most that it has at a time.
  /// A new link ends if for so long libfabric refuses its messages, or does not deliver them. One
  /// that has worked is given a third of that.
  Duration deadline{};
};

/// Starts libfabric, which can take seconds on a busy host. `open` reports what went wrong.
void preload();

/// `listener` is the TCP socket at which peers ask for links.
Result<std::unique_ptr<transport::Medium>> open(const Settings& settings, os::Fd listener);

}  // namespace standfast::transport::fabric
