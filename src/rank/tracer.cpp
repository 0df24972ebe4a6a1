#include "rank/tracer.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "kernels/checksum.hpp"
#include "os/system.hpp"

namespace standfast::rank {
namespace {

using Checksums = std::vector<std::pair<std::string, std::uint64_t>>;

/// Memory numbers the arrays that were given no name.
std::string name_of(const Array& array, const Replicas& set) {
  if (array.name.find_first_not_of("0123456789") != std::string::npos) return array.name;
  return fmt::format("array {} of \"{}\"", array.name, set.name);
}

Checksums checksums_of(State& state) {
  Checksums sums;
  std::set<std::string> taken;
  const auto add = [&](std::string name, std::span<const std::byte> bytes) {
    std::ranges::replace(name, '\n', ' ');
    std::string unique = name;
    for (int twin = 2; !taken.insert(unique).second; ++twin)
      unique = fmt::format("{} #{}", name, twin);
    sums.emplace_back(std::move(unique), kernels::checksum(bytes));
  };
  for (const auto& [name, bytes] : state.pieces()) add(name, bytes);
  const bool whole = sums.empty();
  if (const Bytes own = whole ? state.save_own() : Bytes(); !own.empty())
    add("the per-rank state", own);
  const std::vector<Replicas> sets = state.sets();
  for (std::size_t set = 0; set < sets.size(); ++set) {
    const Replica replica = state.lend(set);
    if (whole && !replica.description.empty())
      add(fmt::format("the description of \"{}\"", sets[set].name), replica.description);
    for (const Array& array : replica.arrays) add(name_of(array, sets[set]), array.bytes);
  }
  state.release();
  return sums;
}

}  // namespace

Tracer* Tracer::own() {
  // Never destroyed, since a loop may be left as the process exits.
  static Tracer* const tracer = [] {
    const std::optional<std::string> folder = os::variable(kDrillVariable);
    return folder ? new Tracer(*folder) : nullptr;
  }();
  return tracer;
}

Status Tracer::write(Rank rank, Moment moment, State& state) {
  if (!file_.valid()) {
    const std::string path =
        fmt::format("{}/{} {}", folder_, number(rank), os::monotonic_time().count());
    file_ = os::Fd(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE));
    if (!file_.valid()) return os::failure("write the drill's checksums to '" + path + "'");
  }
  std::string names;
  std::string line = fmt::format("{} {}", moment.boundary, moment.place);
  for (const auto& [name, sum] : checksums_of(state)) {
    const auto [entry, is_new] = numbers_.try_emplace(name, numbers_.size());
    if (is_new) names += fmt::format("={}\n", name);
    line += fmt::format(" {} {}", entry->second, sum);
  }
  const Status written = os::write_all(file_.get(), names + line + "\n");
  if (written.ok()) return {};
  return Error(ErrorKind::system, fmt::format("the drill's checksums in '{}' end here: {}", folder_,
                                              written.error().message()));
}

}  // namespace standfast::rank
