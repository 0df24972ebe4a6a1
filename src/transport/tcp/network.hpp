// This host's addresses, and sockets that listen on them.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "os/fd.hpp"
#include "wire/layout.hpp"

namespace standfast::transport::tcp {

/// The addresses on which this host listens and at which others find it.
class Network {
 public:
  struct Choice {
    bool loopback = false;  ///< Nothing may come from beyond this machine.
    std::string interface;  ///< Only this one, if it is not empty.
    std::string address;    ///< Only this one, a name or a number, if it is not empty.
  };
  /// The error for a wrong interface or address lists the right ones.
  static Result<Network> choose(const Choice& choice);

  /// Numeric, IPv4 and IPv6, the likeliest first; loopback only if there is nothing else.
  [[nodiscard]] const std::vector<std::string>& addresses() const { return addresses_; }

  struct Port {
    os::Fd socket;
    std::uint16_t number = 0;
  };
  /// One non-blocking socket on a free port, which all of `addresses` lead to.
  [[nodiscard]] Result<Port> listen() const;

 private:
  std::vector<std::string> addresses_;
  std::string interface_;  ///< If one was chosen.
};

/// Its numeric addresses. It may block on a name server.
Result<std::vector<wire::Address>> resolve(const wire::Address& address);

/// Whether it is "localhost" or a loopback address as typed. Debian resolves a host's own name to
/// 127.0.1.1, which does not count.
bool is_loopback(std::string_view host);

/// Listens on a rendezvous endpoint's port, in both families: on loopback if `loopback`, or else on
/// all addresses. Gives no socket if none of `resolved` is this machine's, and an error if the port
/// is taken. A port whose last owner has just ended can be had at once.
Result<std::vector<os::Fd>> claim_endpoint(std::span<const wire::Address> resolved, bool loopback);

}  // namespace standfast::transport::tcp
