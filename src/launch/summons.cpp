#include "launch/summons.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <utility>

#include "base/limits.hpp"
#include "base/try.hpp"
#include "launch/misspelt.hpp"

namespace standfast::launch {
namespace {

/// The command that was built with this library.
Result<std::filesystem::path> find_command() {
  static constexpr char kLandmark = 0;
  Dl_info library{};
  std::error_code ignored;
  const std::filesystem::path folder =
      ::dladdr(&kLandmark, &library) != 0
          ? std::filesystem::canonical(library.dli_fname, ignored).parent_path()
          : "";
  // In the Python package; in a build tree or a prefix; in a prefix with lib/ARCHITECTURE.
  for (const char* place : {"bin/standfast", "../bin/standfast", "../../bin/standfast"}) {
    if (auto found = os::find_program(folder / place); found.ok() && !folder.empty()) return found;
  }
  if (auto found = os::find_program("standfast"); found.ok()) return found;
  return Error(ErrorKind::system,
               fmt::format("the `standfast` command is neither in a folder bin near '{}' nor on "
                           "the PATH",
                           folder.string()));
}

os::Launch describe(const std::string& name, const std::string& job_id,
                    const Placement& placement) {
  std::vector<int> ranks;
  ranks.reserve(placement.local.size());
  for (const Rank rank : placement.local) ranks.push_back(number(rank));
  os::Launch launch{
      .arguments = {"standfast", "run", "--adopt", name, "--nnodes",
                    std::to_string(placement.hosts), "--node-rank", std::to_string(placement.host),
                    "--ranks", fmt::format("{}", fmt::join(ranks, ",")), "--",
                    program_invocation_short_name},
      .environment = os::own_environment()};
  // These are torchrun's own settings, and those that only say what to start.
  std::erase_if(launch.environment, [](const auto& set) { return set.first.starts_with("PET_"); });
  for (const char* setting :
       {"STANDFAST_NPROC_PER_NODE", "STANDFAST_STANDALONE", "STANDFAST_STANDBY"})
    launch.environment.erase(setting);
  launch.environment["STANDFAST_SPARES"] = "0";
  // The command would warn of these, and its words would be taken for a failure.
  for (const Misspelt& each : find_misspelt(launch.environment))
    launch.environment.erase(each.name);

  const auto unless_set = [&](const char* variable, const std::string& value) {
    if (!os::variable(variable)) launch.environment[variable] = value;
  };
  unless_set("STANDFAST_RDZV_ID", job_id);
  if (placement.hosts == 1) {
    launch.environment.erase("STANDFAST_RDZV_ENDPOINT");
  } else {
    unless_set("STANDFAST_RDZV_ENDPOINT", list_of(placement.endpoints));
  }
  return launch;
}

/// All that comes through the pipe until it is closed.
Result<std::string> hear_out(const os::Fd& pipe, Patience& patience) {
  std::string words;
  for (std::array<char, limits::kCauseBytes> part{};;) {
    SF_TRY(patience.check("the agent to start"));
    if (!os::await_readable(pipe, Patience::kNap)) continue;
    const ssize_t got = TEMP_FAILURE_RETRY(::read(pipe.get(), part.data(), part.size()));
    if (got <= 0) return words;
    if (words.size() < limits::kCauseBytes) words.append(part.data(), static_cast<size_t>(got));
  }
}

}  // namespace

Status summon_agent(const std::string& name, const std::string& job_id, const Placement& placement,
                    Patience& patience) {
  if (placement.host == 0) warn_of_misspelt();
  const Result<std::filesystem::path> command = find_command();
  SF_TRY(command);
  Result<os::Pipe> pipe = os::make_pipe();
  SF_TRY(pipe);
  os::Launch launch = describe(name, job_id, placement);
  launch.program = command.value();
  launch.out = launch.err = pipe.value().writer.get();
  // The command leaves the agent behind and exits, and the agent closes its end of the pipe.
  const Result<int> pid = os::spawn(launch);
  SF_TRY(pid);
  const os::ProcessHandle process(pid.value());
  pipe.value().writer = os::Fd();
  const Result<std::string> words = hear_out(pipe.value().reader, patience);
  if (!words.ok()) process.signal(SIGKILL);
  const os::Exit exit = os::wait_for(pid.value());
  SF_TRY(words);

  // A program that ignores SIGCHLD sees no status, so the command's own complaint counts too.
  constexpr std::string_view kPrefix = "standfast: ";
  std::string_view complaint = words.value();
  const std::size_t start = complaint.find(kPrefix);
  if (exit.status() == 0 && start == std::string_view::npos) return {};
  if (start != std::string_view::npos) complaint.remove_prefix(start + kPrefix.size());
  complaint = complaint.substr(0, complaint.find('\n'));
  return Error(ErrorKind::system,
               "cannot start the agent: " +
                   (complaint.empty() ? "it " + exit.describe() : std::string(complaint)));
}

}  // namespace standfast::launch
