#include "launch/routine.hpp"

#include <fmt/core.h>

#include <cstdint>
#include <filesystem>

#include "base/text.hpp"
#include "base/try.hpp"
#include "launch/misspelt.hpp"
#include "os/system.hpp"

namespace standfast::launch {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kLongestInterval = INT64_MAX;
constexpr std::size_t kMostKept = 1'000'000;

/// A shell leaves the `~` in `--checkpoint-dir=~/runs`, and in a quoted variable.
Result<std::string> resolve_folder(std::string_view source, const std::string& typed) {
  const auto refuse = [&](const std::string& reason) {
    return Error(ErrorKind::invalid_argument, fmt::format("{} '{}': {}", source, typed, reason));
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

/// Errors call the settings by their `names`.
Result<wire::Routine> read_named(const RoutineFlags& flags, const RoutineFlags& names) {
  wire::Routine routine;
  SF_TRY(read_whole<std::uint64_t>(names.checkpoint_every, flags.checkpoint_every, 0,
                                   kLongestInterval, routine.checkpoint_every));
  SF_TRY(read_whole<std::uint32_t>(names.checkpoint_keep, flags.checkpoint_keep, 1, kMostKept,
                                   routine.checkpoint_keep));
  SF_TRY(read_whole<std::uint64_t>(names.verify_every, flags.verify_every, 0, kLongestInterval,
                                   routine.verify_every));
  if (flags.checkpoint_dir.empty()) return routine;
  const Result<std::string> folder = resolve_folder(names.checkpoint_dir, flags.checkpoint_dir);
  SF_TRY(folder);
  routine.checkpoint_dir = folder.value();
  return routine;
}

}  // namespace

Result<wire::Routine> read_routine(const RoutineFlags& flags) {
  return read_named(
      flags, {"--checkpoint-dir", "--checkpoint-every", "--checkpoint-keep", "--verify-every"});
}

Result<wire::Routine> read_routine() {
  warn_of_misspelt();  // No agent does it for this process.
  const RoutineFlags names{"STANDFAST_CHECKPOINT_DIR", "STANDFAST_CHECKPOINT_EVERY",
                           "STANDFAST_CHECKPOINT_KEEP", "STANDFAST_VERIFY_EVERY"};
  const auto text = [](const std::string& name) { return os::variable(name.c_str()).value_or(""); };
  return read_named({text(names.checkpoint_dir), text(names.checkpoint_every),
                     text(names.checkpoint_keep), text(names.verify_every)},
                    names);
}

}  // namespace standfast::launch
