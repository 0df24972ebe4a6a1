#include "os/system.hpp"

#include <fmt/core.h>
#include <pthread.h>
#include <sched.h>
#include <sys/utsname.h>

#include <atomic>
#include <cstdlib>
#include <random>
#include <system_error>
#include <utility>

#include "os/signals.hpp"

namespace standfast::os {

Duration monotonic_time() { return std::chrono::steady_clock::now().time_since_epoch(); }

std::optional<std::string> variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

void set_variable(const char* name, const std::string& value) { ::setenv(name, value.c_str(), 1); }

std::string host_name() {
  utsname names{};
  ::uname(&names);
  return static_cast<const char*>(names.nodename);
}

std::size_t core_count() {
  cpu_set_t cores{};
  if (::sched_getaffinity(0, sizeof cores, &cores) != 0) return std::thread::hardware_concurrency();
  return static_cast<std::size_t>(CPU_COUNT(&cores));
}

std::string random_name() {
  std::random_device source;
  return fmt::format("{:08x}{:08x}", source(), source());
}

std::thread start_thread(const char* name, std::function<void()> body) {
  const SignalShield shield;  // The new thread inherits it.
  try {
    return std::thread([name, run = std::move(body)] {
      ::pthread_setname_np(::pthread_self(), name);
      run();
    });
  } catch (const std::system_error& problem) {
    throw std::system_error(problem.code(), "cannot start a thread");
  }
}

std::uint64_t fork_count() {
  static std::atomic<std::uint64_t> forks;
  [[maybe_unused]] static const int registered =
      ::pthread_atfork(nullptr, nullptr, [] { ++forks; });
  return forks.load(std::memory_order_relaxed);
}

}  // namespace standfast::os
