#include "launch/routine.hpp"

#include <fmt/core.h>

#include <cstdint>
#include <filesystem>

#include "base/text.hpp"
#include "base/try.hpp"
#include "os/system.hpp"

namespace standfast::launch {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kLongestInterval = INT64_MAX;
constexpr std::size_t kMostKept = 1'000'000;

/// A shell leaves the `~` in `--checkpoint-dir=~/runs`, and in a quoted variable.
Result<std::string> resolve_folder(const std::string& typed) {
  const auto refuse = [&](const std::string& reason) {
    return Error(ErrorKind::invalid_argument,
                 fmt::format("--checkpoint-dir '{}': {}", typed, reason));
  };
  std::string path = typed;
  if (path == "~" || path.starts_with("~/")) {
    const std::optional<std::string> home = os::variable("HOME");
    if (!home) return refuse("HOME is not set");
    path.replace(0, 1, *home);
  }
  std::error_code problem;
  fs::path folder = fs::absolute(path, problem);
  if (problem) return refuse(problem.message());
  // A `..` stays, since it may follow a symbolic link.
  fs::path tidy;
  for (const fs::path& part : folder) {
    if (!part.empty() && part != ".") tidy /= part;
  }
  if (fs::exists(tidy, problem) && !fs::is_directory(tidy, problem))
    return refuse("it is not a folder");
  return tidy.string();
}

}  // namespace

Result<wire::Routine> read_routine(const RoutineFlags& flags) {
  wire::Routine routine;
  SF_TRY(read_whole<std::uint64_t>("--checkpoint-every", flags.checkpoint_every, 0,
                                   kLongestInterval, routine.checkpoint_every));
  SF_TRY(read_whole<std::uint32_t>("--checkpoint-keep", flags.checkpoint_keep, 1, kMostKept,
                                   routine.checkpoint_keep));
  SF_TRY(read_whole<std::uint64_t>("--verify-every", flags.verify_every, 0, kLongestInterval,
                                   routine.verify_every));
  if (flags.checkpoint_dir.empty()) return routine;
  const Result<std::string> folder = resolve_folder(flags.checkpoint_dir);
  SF_TRY(folder);
  routine.checkpoint_dir = folder.value();
  return routine;
}

Result<wire::Routine> read_routine() {
  const auto text = [](const char* name) { return os::variable(name).value_or(""); };
  return read_routine({text("STANDFAST_CHECKPOINT_DIR"), text("STANDFAST_CHECKPOINT_EVERY"),
                       text("STANDFAST_CHECKPOINT_KEEP"), text("STANDFAST_VERIFY_EVERY")});
}

}  // namespace standfast::launch
