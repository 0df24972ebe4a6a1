#include <fmt/format.h>
#include <ifaddrs.h>

#include <algorithm>
#include <map>

#include "base/try.hpp"
#include "cli/doctor/checks.hpp"
#include "os/connection.hpp"
#include "os/system.hpp"
#include "transport/shm/board.hpp"
#include "transport/tcp/network.hpp"
#include "transport/tcp/sockets.hpp"

namespace standfast::cli::doctor {
namespace {

namespace tcp = transport::tcp;

/// Makes what the smallest job needs, writes through one mapping and reads through another.
Status try_shared_memory() {
  const Result<os::Fd> file = transport::shm::create_board(1);
  SF_TRY(file);
  const std::size_t bytes = transport::Board::bytes_for(1);
  const auto writer = os::map(file.value(), bytes);
  SF_TRY(writer);
  const auto reader = os::map(file.value(), bytes);
  SF_TRY(reader);
  std::fill_n(writer.value().get(), bytes, std::byte{1});
  if (reader.value().get()[bytes - 1] == std::byte{1}) return {};
  return Error(ErrorKind::system, "what is written to shared memory cannot be read back");
}

Finding check_shared_memory() {
  const Status tried = try_shared_memory();
  if (tried.ok()) return {"shared memory", State::ok, "made, mapped, written and read back"};
  return {"shared memory", State::fatal, tried.error().message(),
          "Allow memfd_create and fallocate in the sandbox, free memory, or raise `ulimit -f`."};
}

Finding check_local_socket() {
  const Result<os::Fd> socket = os::listen_on("standfast-doctor-" + os::random_name());
  if (socket.ok()) return {"Unix sockets", State::ok, "an agent can listen for its ranks"};
  return {"Unix sockets", State::fatal, socket.error().message(),
          "Allow abstract Unix sockets in the sandbox."};
}

/// "eth0 10.0.0.5, eth0 fd00::5".
std::string with_interfaces(const std::vector<std::string>& addresses) {
  std::map<std::string, std::string> names;
  if (ifaddrs* list = nullptr; ::getifaddrs(&list) == 0) {
    for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
      const sockaddr* address = entry->ifa_addr;
      if (address != nullptr && (address->sa_family == AF_INET || address->sa_family == AF_INET6))
        names[tcp::spell(address).host] = entry->ifa_name;
    }
    ::freeifaddrs(list);
  }
  std::string text;
  for (const std::string& address : addresses)
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", names[address], address);
  return text;
}

Finding check_tcp(const Result<tcp::Network>& network) {
  if (!network.ok()) {
    return {"TCP", State::warning, network.error().message(),
            "Bring an interface up, or set STANDFAST_INTERFACE to one that is."};
  }
  if (const Result<int> port = os::free_port(); !port.ok()) {
    return {"TCP", State::warning, "on loopback, " + port.error().message(),
            "Bring loopback up: `ip link set lo up`."};
  }
  const std::vector<std::string>& addresses = network.value().addresses();
  if (!tcp::is_loopback(addresses.front())) return {"TCP", State::ok, with_interfaces(addresses)};
  return {"TCP", State::absent, "only loopback: " + with_interfaces(addresses),
          "A job on several machines needs an interface that the others can reach."};
}

}  // namespace

Findings check_transports() {
  // STANDFAST_LOCAL_ADDR is left out, since it may take a name server.
  const auto network =
      tcp::Network::choose({.interface = os::variable("STANDFAST_INTERFACE").value_or("")});
  const std::vector<std::string> loopback{"127.0.0.1"};
  return {check_shared_memory(), check_local_socket(), check_tcp(network),
          check_fabric(network.ok() ? network.value().addresses() : loopback)};
}

}  // namespace standfast::cli::doctor
