#include "agent/requests.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <sstream>

#include "base/printable.hpp"
#include "os/fd.hpp"
#include "wire/packing.hpp"

namespace standfast::wire {

template Bytes encode(const agent::Request&);
template Bytes encode(const agent::Reply&);
template Result<agent::Request> decode(std::span<const std::byte>);
template Result<agent::Reply> decode(std::span<const std::byte>);

}  // namespace standfast::wire

namespace standfast::agent {
namespace {

constexpr const char* kSockets = "/proc/net/unix";

std::string own_prefix() { return fmt::format("standfast/{}/", ::geteuid()); }

}  // namespace

std::string Nameplate::socket() const {
  return fmt::format("{}{}/{:x}/{}", own_prefix(), job_id, host, name);
}

std::string Nameplate::fit(std::string_view name) {
  std::size_t size = std::min(name.size(), kNameBytes);
  const auto continues = [](unsigned char byte) { return byte >> 6U == 2; };  // In UTF-8.
  while (size > 0 && size < name.size() && continues(static_cast<unsigned char>(name[size])))
    --size;
  return printable(name.substr(0, size));
}

std::optional<Nameplate> Nameplate::read(const std::string& line) {
  static const std::string mark = " @" + own_prefix();
  const std::size_t at = line.find(mark);
  if (at == std::string::npos) return std::nullopt;
  std::istringstream parts(line.substr(at + mark.size()));
  Nameplate plate;
  std::getline(parts, plate.job_id, '/') >> std::hex >> plate.host;
  std::getline(parts.ignore(), plate.name);
  if (!parts || plate.name.empty() || fit(plate.name) != plate.name ||
      fit(plate.job_id) != plate.job_id)
    return std::nullopt;
  return plate;
}

Result<std::vector<Nameplate>> Nameplate::list() {
  std::map<std::string, Nameplate> found;  // A socket's connections are listed under its name too.
  // The kernel may skip a socket if another closes while the table is read.
  for (int pass = 0; pass < 2; ++pass) {
    std::ifstream table(kSockets);
    if (!table) return os::failure(std::string("read ") + kSockets);
    for (std::string line; std::getline(table, line);) {
      if (const auto plate = read(line)) found.emplace(plate->socket(), *plate);
    }
  }
  std::vector<Nameplate> plates;
  plates.reserve(found.size());
  for (const auto& [socket, plate] : found) plates.push_back(plate);
  return plates;
}

}  // namespace standfast::agent
