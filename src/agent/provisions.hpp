#pragma once

#include <optional>
#include <vector>

#include "agent/command.hpp"
#include "agent/options.hpp"
#include "launch/lookout.hpp"
#include "membership/applicant.hpp"
#include "os/fd.hpp"
#include "transport/tcp/credentials.hpp"

namespace standfast::agent {

/// What can fail before any process is started.
struct Provisions {
  static Result<Provisions> gather(const Options& options);

  Command command;
  os::Fd listener{};                         ///< For this host's processes.
  std::optional<launch::Lookout> lookout{};  ///< If another launcher has started them.
  os::Fd events{};
  os::Fd board{};  ///< The first view's.
  membership::Applicant applicant{};
  /// By berth, if there are data links. They are bound before any rank starts, and pass from holder
  /// to holder, so nobody has an address to publish.
  std::vector<os::Fd> ports{};

  // If there are endpoints:
  os::Fd port{};  ///< For other agents.
  std::optional<transport::tcp::Credentials> credentials{};
  bool loopback = true;  ///< All of them are this machine's loopback.
};

}  // namespace standfast::agent
