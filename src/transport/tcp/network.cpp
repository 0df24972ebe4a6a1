#include "transport/tcp/network.hpp"

#include <fmt/format.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <strings.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <tuple>

#include "base/try.hpp"
#include "transport/tcp/sockets.hpp"

namespace standfast::transport::tcp {
namespace {

constexpr std::size_t kAddresses = 16;  // A host with more leaves the least likely ones out.

struct Own {
  std::string interface;
  std::string address;
  bool running = true;
};

/// Lower is likelier to be reached from another machine.
auto unlikelihood(const Own& own) {
  // What container and virtual machine managers make has the same address on every host.
  constexpr std::array<std::string_view, 8> kInward{"docker", "br-",   "virbr", "cni",
                                                    "podman", "lxcbr", "kube-", "nodelocal"};
  const bool inward = own.address.starts_with("169.254.") ||
                      std::any_of(kInward.begin(), kInward.end(),
                                  [&](auto prefix) { return own.interface.starts_with(prefix); });
  return std::tuple(is_loopback(own.address), !own.running, inward,
                    own.address.find(':') != std::string::npos);
}

/// The likeliest first.
Result<std::vector<Own>> own_addresses() {
  ifaddrs* list = nullptr;
  if (::getifaddrs(&list) != 0) return os::failure("list the network interfaces");
  std::vector<Own> all;
  for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || (entry->ifa_flags & IFF_UP) == 0) continue;
    if (entry->ifa_addr->sa_family != AF_INET && entry->ifa_addr->sa_family != AF_INET6) continue;
    std::string address = spell(entry->ifa_addr).host;
    if (address.starts_with("fe80:")) continue;  // Of no use without the other host's interface.
    all.push_back({entry->ifa_name, std::move(address), (entry->ifa_flags & IFF_RUNNING) != 0});
  }
  ::freeifaddrs(list);
  std::stable_sort(all.begin(), all.end(), [](const Own& one, const Own& other) {
    return unlikelihood(one) < unlikelihood(other);
  });
  return all;
}

Error not_among(const std::vector<Own>& all, const std::string& wanted) {
  std::string list;
  for (const Own& own : all) {
    list += fmt::format("{}{} ({})", list.empty() ? "" : ", ", own.interface, own.address);
  }
  return {ErrorKind::invalid_argument,
          fmt::format("this host has no {}; it has {}", wanted, list.empty() ? "none" : list)};
}

bool is_wildcard(std::string_view host) { return host == "0.0.0.0" || host == "::"; }

/// The likeliest of `all` that is among `resolved`. Every loopback address is this machine's.
std::optional<Own> find_own(const std::vector<Own>& all, std::span<const wire::Address> resolved) {
  for (const Own& own : all) {
    for (const wire::Address& address : resolved) {
      if (address.host == own.address || (is_loopback(own.address) && is_loopback(address.host) &&
                                          own.address != "::1" && address.host != "::1")) {
        return Own{own.interface, address.host};
      }
    }
  }
  return std::nullopt;
}

Result<std::vector<Own>> narrow(const std::vector<Own>& all, const Network::Choice& choice) {
  std::vector<Own> left = all;
  if (!choice.interface.empty()) {
    std::erase_if(left, [&](const Own& own) { return own.interface != choice.interface; });
    if (left.empty()) {
      return not_among(all, fmt::format("interface \"{}\" with an address", choice.interface));
    }
  }
  if (choice.address.empty()) return left;
  const auto resolved = resolve({choice.address, 0});
  SF_TRY(resolved);
  if (const auto own = find_own(left, resolved.value())) return std::vector{*own};
  return not_among(all, fmt::format("address \"{}\"{}{}", choice.address,
                                    choice.interface.empty() ? "" : " on ", choice.interface));
}

}  // namespace

Result<Network> Network::choose(const Choice& choice) {
  const auto all = own_addresses();
  SF_TRY(all);
  auto narrowed = narrow(all.value(), choice);
  SF_TRY(narrowed);
  std::vector<Own>& left = narrowed.value();

  const auto outward = [](const Own& own) { return !is_loopback(own.address); };
  if (choice.loopback) {
    if (std::all_of(left.begin(), left.end(), outward)) left = all.value();
    std::erase_if(left, outward);
  }
  if (left.empty()) return not_among(all.value(), choice.loopback ? "loopback address" : "address");

  Network network;
  network.interface_ = choice.interface;
  // One socket cannot listen on two loopback addresses and on nothing else.
  network.addresses_.push_back(left.front().address);
  for (const Own& own : std::span(left).subspan(1)) {
    if (outward(own) && network.addresses_.size() < kAddresses) {
      network.addresses_.push_back(own.address);
    }
  }
  return network;
}

Result<Network::Port> Network::listen() const {
  const bool one = addresses_.size() == 1;
  const wire::Address where{one ? addresses_.front() : "::", 0};
  const std::string action = "listen on " + where.host;
  os::Fd socket = open_listener(where, one ? "" : interface_);
  Endpoint bound;
  if (!socket.valid() || ::getsockname(socket.get(), bound.get(), &bound.size) != 0) {
    return os::failure(action);
  }
  return Port{std::move(socket), spell(bound.get()).port};
}

Result<std::vector<wire::Address>> resolve(const wire::Address& address) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* list = nullptr;
  if (const int code = ::getaddrinfo(address.host.c_str(), nullptr, &hints, &list); code != 0) {
    return Error(ErrorKind::system,
                 fmt::format("cannot resolve \"{}\": {}", address.host, ::gai_strerror(code)));
  }
  std::vector<wire::Address> all;
  for (const addrinfo* entry = list; entry != nullptr; entry = entry->ai_next) {
    wire::Address found{spell(entry->ai_addr).host, address.port};
    if (std::find(all.begin(), all.end(), found) == all.end()) all.push_back(std::move(found));
  }
  ::freeaddrinfo(list);
  return all;
}

bool is_loopback(std::string_view host) {
  const std::string typed(host);
  if (::strcasecmp(typed.c_str(), "localhost") == 0) return true;
  const auto endpoint = Endpoint::parse({typed, 0});
  if (!endpoint) return false;
  const std::string plain = spell(endpoint->get()).host;
  return plain == "::1" || plain.starts_with("127.");
}

Result<std::vector<os::Fd>> claim_endpoint(std::span<const wire::Address> resolved, bool loopback) {
  const auto all = own_addresses();
  SF_TRY(all);
  std::vector<os::Fd> sockets;
  if (resolved.empty()) return sockets;
  const auto own = find_own(all.value(), resolved);
  if (!own && !is_wildcard(resolved.front().host)) return sockets;

  // Rivals go in the same order, so one of them gets all.
  std::vector<std::string> hosts{"::"};
  if (loopback) hosts = {"127.0.0.1", "::1"};
  if (loopback && own && own->address.starts_with("127.") && own->address != hosts.front()) {
    hosts.push_back(own->address);
  }
  for (const std::string& host : hosts) {
    const wire::Address where{host, resolved.front().port};
    const std::string action = "listen on " + where.text();
    if (os::Fd socket = open_listener(where); socket.valid()) {
      sockets.push_back(std::move(socket));
    } else if (errno != EAFNOSUPPORT && errno != EADDRNOTAVAIL) {
      return os::failure(action);
    }
  }
  return sockets;
}

}  // namespace standfast::transport::tcp
