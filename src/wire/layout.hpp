// Where the ranks of a job are, and how they are reached.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/ids.hpp"
#include "base/time.hpp"
#include "wire/fields.hpp"

namespace standfast::wire {

struct Address {
  std::string host;  ///< A name, or an IPv4 or IPv6 address without brackets.
  std::uint16_t port = 0;
  SF_FIELDS(host, port)

  bool operator==(const Address&) const = default;

  /// "a:29400" or "[::1]:29400".
  [[nodiscard]] std::string text() const {
    return (host.find(':') == std::string::npos ? host : "[" + host + "]") + ":" +
           std::to_string(port);
  }
};

/// One agent. Several may share a machine, and so a name.
struct Host {
  HostId id{};
  std::string name;
  std::vector<std::string> addresses;  ///< Numeric, in the order in which they are to be tried.
  SF_FIELDS(id, name, addresses)

  [[nodiscard]] std::vector<Address> at(std::uint16_t port) const {
    std::vector<Address> all;
    all.reserve(addresses.size());
    for (const std::string& address : addresses) all.push_back({address, port});
    return all;
  }
};

/// Where one rank's holder is.
struct Site {
  std::uint32_t host = 0;  ///< Its index in the layout.
  std::uint32_t local_rank = 0;
  std::uint32_t space = 0;  ///< Its namespace: which of the job's programs it runs.
  std::uint16_t port = 0;   ///< For data links, if the job has any.
  Tenure tenure{};
  SF_FIELDS(host, local_rank, space, port, tenure)
};

/// Of one view.
struct Layout {
  std::vector<Host> hosts;
  std::vector<Site> sites;  ///< By world rank.
  SF_FIELDS(hosts, sites)

  [[nodiscard]] const Site& site(Rank rank) const { return sites[index_of(rank)]; }
  [[nodiscard]] const Host& host_of(Rank rank) const { return hosts[site(rank).host]; }
  [[nodiscard]] bool together(Rank one, Rank other) const {
    return site(one).host == site(other).host;
  }

  /// All ranks on one host, with no links.
  static Layout alone(std::string name, std::uint32_t ranks) {
    Layout layout{{{HostId{1}, std::move(name), {}}}, {}};
    for (std::uint32_t rank = 0; rank < ranks; ++rank) layout.sites.push_back({.local_rank = rank});
    return layout;
  }
};

/// How ranks make data links.
struct Wiring {
  bool everywhere = false;  ///< Between the ranks of one host too.
  bool encrypt = false;
  std::string secret;   ///< Made for this job. Tokens and the keys for `encrypt` come from it.
  Duration patience{};  ///< A peer that cannot be reached for so long is reported.
  bool fabric = false;  ///< Through libfabric, and not over TCP sockets.
  SF_FIELDS(everywhere, encrypt, secret, patience, fabric)
};

}  // namespace standfast::wire
