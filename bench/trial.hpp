// What the two programs of repair.py share: the state, the kill, and the log of figures.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <random>
#include <span>
#include <string>
#include <thread>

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
