// What /proc says about a process.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <set>

#include "os/process.hpp"

namespace standfast::os {

struct ProcessFacts {
  int parent = 0;
  bool stopped = false;  ///< By a signal; a debugger does not count.
  Exit exit;             ///< Set from the moment that it starts to die.
  bool ended = false;    ///< It only waits to be reaped.
  std::uint64_t start_time = 0;
};

/// Nothing, if there is no such process.
std::optional<ProcessFacts> facts_of(int pid);

bool is_under_debugger(int pid);
bool is_dumping_core(int pid);
bool is_running(int pid, const std::filesystem::path& program);

/// As it was when the process began its program. Empty, if it may not be read.
Environment environment_of(int pid);

/// By pid.
std::map<int, ProcessFacts> all_processes();

/// This process's children.
std::set<int> children();

}  // namespace standfast::os
