// How a command on this machine finds an agent, and what the two say.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "insight/sight.hpp"
#include "recovery/entries.hpp"

namespace standfast::agent {

inline constexpr std::size_t kNameBytes = 60;  // A longer name is refused, and a default cut short.
inline constexpr std::size_t kRequestBytes = 8 * 1024;  // A longer one is hung up on.

/// What the name of an agent's socket says, so that a job is found without a word from its agent,
/// which may be stopped. The socket is in the abstract namespace.
struct Nameplate {
  std::string job_id;
  std::uint32_t host = 0;  ///< Tells the agents of one job apart.
  std::string name;

  /// Those that claim to be this user's. Only a connection shows whether they are.
  static Result<std::vector<Nameplate>> list();
  /// From a line of the kernel's table of sockets, if it makes that claim.
  static std::optional<Nameplate> read(const std::string& line);
  /// The nearest name that a socket can carry.
  static std::string fit(std::string_view name);

  [[nodiscard]] std::string socket() const;
};

/// Asks for a picture of the job.
struct Look {
  insight::Detail detail = insight::Detail::gauges;
  SF_FIELDS(detail)
};

/// A caller sends one.
struct Request {
  std::uint32_t protocol = wire::kProtocol;
  std::variant<recovery::entry::Asked, Look> wish;
  SF_FIELDS(protocol, wish)
};

/// Then the agent hangs up.
struct Reply {
  bool ok = false;
  std::string text;
  Bytes picture{};  ///< Encoded.
  SF_FIELDS(ok, text, picture)
};

}  // namespace standfast::agent
