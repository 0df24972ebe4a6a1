#include "cli/drill/verdict.hpp"

#include <fmt/core.h>

#include <deque>
#include <fstream>

#include "cli/display.hpp"
#include "os/process.hpp"

namespace standfast::cli::drill {
namespace {

// 2 is for bad usage, as in every command.
constexpr int kDifferent = 1;
constexpr int kNotDeterministic = 3;
constexpr int kFailed = 4;
constexpr int kNoLoop = 5;
constexpr int kNoFault = 6;

constexpr std::size_t kLinesShown = 20;

std::string last_lines(const std::filesystem::path& output) {
  std::deque<std::string> lines;
  std::ifstream file(output);
  for (std::string line; std::getline(file, line);) {
    lines.push_back(line);
    if (lines.size() > kLinesShown) lines.pop_front();
  }
  std::string text;
  for (const std::string& line : lines) text += fmt::format("  | {}\n", line);
  return text;
}

/// A rank warns of some mistakes that a fault would bring out.
std::string first_warning(const std::filesystem::path& output) {
  std::ifstream file(output);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("standfast: warning from rank") ||
        line.find("Warning: a step ") != std::string::npos)
      return fmt::format("The run warned:\n  | {}\n", line);
  }
  return {};
}

}  // namespace

Verdict passed(std::size_t pieces, std::size_t faults) {
  return {0, fmt::format("PASSED: the same bits at every step, in {} of state, after {}.\n",
                         counted(pieces, "piece"), counted(faults, "fault"))};
}

Verdict different(const Difference& difference, const Run& run) {
  return {kDifferent,
          fmt::format("DIFFERENT: {}\n"
                      "The usual cause is a variable that changes in the loop and was not passed "
                      "to protect:\n"
                      "a replacement has its first value, and a step that runs again changes it "
                      "twice.\n{}",
                      difference.text, first_warning(run.output))};
}

Verdict not_deterministic(const Difference& difference, const std::vector<std::string>& unseeded) {
  std::string text = fmt::format(
      "NOT DETERMINISTIC: {}\nTwo runs with no fault differ, so faults would prove nothing.\n",
      difference.text);
  for (const std::string& name : unseeded)
    text += fmt::format("The loop draws from {}, which is not seeded.\n", name);
  if (unseeded.empty())
    text += "The usual cause is a missing seed. Leave out a time or the like with --ignore NAME.\n";
  return {kNotDeterministic, text};
}

Verdict begins_elsewhere(const Records& first, const Records& later) {
  const std::string second =
      later.empty() ? "runs no step" : fmt::format("at step {}", later.front().moment.boundary);
  return {kNotDeterministic,
          fmt::format("NOT DETERMINISTIC: the first run begins at step {}, and the second {}.\n"
                      "The usual cause is a file that one run saves and the next resumes from.\n",
                      first.front().moment.boundary, second)};
}

Verdict failed(const Run& run, const std::filesystem::path& output) {
  return {kFailed, fmt::format("{}FAILED: {}\nAll its output is in {}\n", last_lines(output),
                               run.failure, output.string())};
}

Verdict no_loop() {
  return {kNoLoop,
          "NO PROTECTED LOOP: the program ran no step of one.\n"
          "It needs protect() and a loop over job.steps(), or Job::protect in C++.\n"};
}

Verdict nothing_to_compare() {
  return {kNoLoop, "NO PROTECTED STATE: the loop has none, or all of it is ignored.\n"};
}

Verdict no_room_for_faults() {
  return {kNoFault,
          "NO FAULT STRUCK: the loop breaks too soon for a fault that it could survive.\n"};
}

Verdict nothing_struck() {
  return {kNoFault, "NO FAULT STRUCK: the run reached none of them, so it proves nothing.\n"};
}

Verdict interrupted(int signal) {
  return {os::Exit{signal}.status(),
          fmt::format("The drill was ended by {}.\n", os::signal_name(signal))};
}

}  // namespace standfast::cli::drill
