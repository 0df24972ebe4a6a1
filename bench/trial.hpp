// What the programs of this folder share: the clock, the ways to give figures, and test data.
#pragma once

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <random>
#include <span>
#include <string>
#include <thread>
#include <vector>

namespace trial {

inline constexpr int kVictim = 1;
inline constexpr std::uint64_t kFatalStep = 20;
inline constexpr std::uint64_t kSteps = 25;

/// On a clock that all processes of the machine share.
inline double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

inline void require(bool condition, const char* complaint) {
  if (condition) return;
  std::cerr << complaint << '\n';
  std::_Exit(1);
}

inline cpu_set_t allowed_cores() {
  cpu_set_t cores;
  require(::sched_getaffinity(0, sizeof cores, &cores) == 0, "cannot list the cores");
  return cores;
}

inline int core_count() {
  const cpu_set_t cores = allowed_cores();
  return CPU_COUNT(&cores);
}

/// Binds the calling thread to a core of its own, unless a launcher has done so.
inline void take_core(int rank) {
  cpu_set_t cores = allowed_cores();
  int before = rank % CPU_COUNT(&cores);
  for (std::size_t core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &cores) && before-- != 0) CPU_CLR(core, &cores);
  }
  require(::sched_setaffinity(0, sizeof cores, &cores) == 0, "cannot bind to a core");
}

/// A field of /proc/self/status.
inline double bytes_of(const std::string& field) {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(field)) return std::stod(line.substr(field.size() + 1)) * 1024;
  }
  return 0;
}

inline double median(std::vector<double> samples) {
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

/// Prints `result NAME NANOSECONDS`.
inline void print_result(const std::string& name, double seconds) {
  std::cout << "result " << name << ' ' << seconds * 1e9 << '\n';
}

/// A line for each figure, written at once so that it outlives a process that is killed.
class Log {
 public:
  explicit Log(const char* path)
      : file_(::open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600)) {}

  void note(const std::string& name, double value) const {
    const std::string line = name + " " + std::to_string(value) + "\n";
    require(::write(file_, line.data(), line.size()) == std::ssize(line), "cannot write the log");
  }

  /// The others have time to enter the step's allreduce first. The delay varies, so that the kill
  /// keeps no fixed distance from a library's timers.
  void die() const {
    std::this_thread::sleep_for(
        std::chrono::microseconds(20000 + (std::random_device()() % 20000)));
    note("kill", now());
    std::raise(SIGKILL);
  }

 private:
  int file_;
};

inline std::uint64_t word(std::uint64_t index, std::uint64_t shard) {
  return (index + shard + 1) * 0x9e3779b97f4a7c15;
}

/// The first word counts the steps, and the others never change.
inline void fill(std::span<std::uint64_t> words, std::uint64_t shard = 0) {
  words[0] = 0;
  for (std::size_t index = 1; index < words.size(); ++index) words[index] = word(index, shard);
}

inline void check(std::span<const std::uint64_t> words, std::uint64_t steps,
                  std::uint64_t shard = 0) {
  bool right = words[0] == steps;
  for (std::size_t index = 1; index < words.size(); ++index)
    right = right && words[index] == word(index, shard);
  require(right, "the state is wrong");
}

}  // namespace trial
