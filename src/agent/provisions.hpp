#pragma once

#include <vector>

#include "agent/command.hpp"
#include "agent/options.hpp"
#include "os/fd.hpp"

namespace standfast::agent {

/// What can fail before any process is started.
struct Provisions {
  static Result<Provisions> gather(const Options& options);

  Command command;
  os::Fd listener;
  os::Fd events;
  os::Fd board;                ///< The first view's.
  std::vector<os::Fd> vaults;  ///< By rank.
};

}  // namespace standfast::agent
