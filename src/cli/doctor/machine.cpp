// The processor, and the limits that the system sets.

#include <fmt/format.h>
#include <sys/resource.h>

#include <filesystem>

#include "base/limits.hpp"
#include "cli/display.hpp"
#include "cli/doctor/checks.hpp"
#include "kernels/target.hpp"
#include "os/caches.hpp"
#include "os/headroom.hpp"
#include "os/sparse.hpp"
#include "state/slot.hpp"

namespace standfast::cli::doctor {
namespace {

constexpr rlim_t kFewestFiles = 16;  // No agent gets by with fewer.
constexpr rlim_t kAmpleFiles = 4096;
constexpr std::uint64_t kAmpleMemory = 256 * limits::kMiB;

std::string size_of(std::uint64_t bytes) { return state::name_bytes(static_cast<double>(bytes)); }

template <typename Resource>
rlimit limit_of(Resource resource) {
  rlimit limit{};
  ::getrlimit(resource, &limit);
  return limit;
}

Finding check_open_files() {
  const auto [soft, hard] = limit_of(RLIMIT_NOFILE);
  Finding found{"open files", State::ok, std::to_string(soft)};
  if (soft < hard) found.detail += fmt::format(", which `standfast run` raises to {}", hard);
  if (hard >= kAmpleFiles) return found;
  found.state = hard < kFewestFiles ? State::fatal : State::warning;
  found.advice = fmt::format(
      "Each rank, group and link takes some: raise the hard limit (`ulimit -Hn`) to {} or more.",
      kAmpleFiles);
  return found;
}

Finding check_locked_memory() {
  const rlim_t bytes = limit_of(RLIMIT_MEMLOCK).rlim_cur;
  if (bytes == RLIM_INFINITY) return {"locked memory", State::ok, "unlimited"};
  std::error_code no_folder;
  if (std::filesystem::is_empty("/sys/class/infiniband", no_folder) || no_folder)
    return {"locked memory", State::ok, size_of(bytes) + "; there is no RDMA device to need it"};
  return {"locked memory", State::warning, size_of(bytes) + ", and there is an RDMA device",
          "For --transport fabric, run `ulimit -l unlimited`; in Docker, --ulimit memlock=-1."};
}

Finding check_file_size() {
  const Status allowed =
      os::check_file_limit(state::Vault::kSnapshotsOffset + (2 * state::Slot::kBytes));
  const rlim_t bytes = limit_of(RLIMIT_FSIZE).rlim_cur;
  if (allowed.ok())
    return {"file size", State::ok, bytes == RLIM_INFINITY ? "unlimited" : size_of(bytes)};
  return {"file size", State::warning, allowed.error().message(),
          "For snapshots, run `ulimit -f unlimited`."};
}

Finding check_memory() {
  const os::Headroom room = os::headroom();
  if (room.bytes == os::Headroom().bytes) {
    return {"memory", State::warning, "/proc/meminfo cannot be read",
            "Mount /proc: agents watch their ranks there too."};
  }
  const std::string detail =
      size_of(room.bytes) + " available" +
      (room.cgroup.empty() ? "" : " under the limit of the cgroup " + room.cgroup);
  if (room.bytes >= kAmpleMemory) return {"memory", State::ok, detail};
  return {"memory", State::warning, detail, "Free some, or give the container or the job more."};
}

}  // namespace

Findings check_processor() {
  std::vector<std::string_view> targets;
  for (const kernels::Target* target : kernels::supported_targets())
    targets.push_back(target->name.substr(target->name.starts_with("N_") ? 2 : 0));
  const os::Processors processors = os::processors_of(0);
  const std::size_t cores = os::by_core(processors).size();
  const wire::Caches caches = os::caches_for(std::max<std::size_t>(cores, 1), processors);
  return {{"cores", State::ok,
           fmt::format("{} for this process, with {}", cores,
                       counted(processors.size(), "hardware thread"))},
          {"SIMD", State::ok,
           fmt::format("uses {}; it can run {}", targets.front(), fmt::join(targets, ", "))},
          {"caches", State::ok,
           fmt::format("{}, {} and {} for each rank, at one rank a core", size_of(caches.first),
                       size_of(caches.second), size_of(caches.last))}};
}

Findings check_limits() {
  return {check_open_files(), check_locked_memory(), check_file_size(), check_memory()};
}

}  // namespace standfast::cli::doctor
