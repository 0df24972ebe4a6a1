#include "os/procfs.hpp"

#include <unistd.h>

#include <charconv>
#include <fstream>
#include <iterator>
#include <sstream>
#include <string>
#include <vector>

namespace standfast::os {
namespace {

std::filesystem::path entry(int pid, const char* name) {
  return std::filesystem::path("/proc") / std::to_string(pid) / name;
}

template <typename Number = int>
Number to_number(const std::string& text) {
  Number value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

bool status_is_set(int pid, const std::string& field) {
  std::ifstream status(entry(pid, "status"));
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(field + ":\t")) return !line.ends_with("\t0");
  }
  return false;
}

}  // namespace

std::optional<ProcessFacts> facts_of(int pid) {
  std::ifstream file(entry(pid, "stat"));
  std::string line;
  std::getline(file, line, '\0');
  const auto name_end = line.rfind(')');  // The name may hold anything, brackets too.
  if (name_end == std::string::npos) return std::nullopt;
  std::istringstream rest(line.substr(name_end + 1));
  const std::vector<std::string> fields(std::istream_iterator<std::string>(rest), {});

  // proc(5) numbers the fields from 1, and the name is the second.
  constexpr std::size_t kState = 3 - 3;
  constexpr std::size_t kParent = 4 - 3;
  constexpr std::size_t kThreads = 20 - 3;
  constexpr std::size_t kStartTime = 22 - 3;
  constexpr std::size_t kExitCode = 52 - 3;
  if (fields.size() <= kExitCode) return std::nullopt;
  return ProcessFacts{to_number(fields[kParent]), fields[kState] == "T",
                      Exit{to_number(fields[kExitCode])},
                      fields[kState] == "Z" && fields[kThreads] == "1",
                      to_number<std::uint64_t>(fields[kStartTime])};
}

bool is_under_debugger(int pid) { return status_is_set(pid, "TracerPid"); }

bool is_dumping_core(int pid) { return status_is_set(pid, "CoreDumping"); }

bool is_running(int pid, const std::filesystem::path& program) {
  std::error_code ignored;
  return std::filesystem::equivalent(entry(pid, "exe"), program, ignored);
}

Environment environment_of(int pid) {
  Environment environment;
  std::ifstream file(entry(pid, "environ"));
  for (std::string name, value; std::getline(file, name, '=') && std::getline(file, value, '\0');)
    environment.emplace(name, value);
  return environment;
}

std::map<int, ProcessFacts> all_processes() {
  std::map<int, ProcessFacts> found;
  std::error_code ignored;
  for (const auto& folder : std::filesystem::directory_iterator("/proc", ignored)) {
    const int pid = to_number(folder.path().filename());
    if (const auto facts = pid > 0 ? facts_of(pid) : std::nullopt) found.emplace(pid, *facts);
  }
  return found;
}

std::set<int> children() {
  std::set<int> found;
  for (const auto& [pid, facts] : all_processes()) {
    if (facts.parent == ::getpid()) found.insert(pid);
  }
  return found;
}

}  // namespace standfast::os
