// The clock, the environment, threads and facts about this machine.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <thread>

#include "base/time.hpp"

namespace standfast::os {

/// A reading for an AwakeClock.
Duration monotonic_time();

/// An empty variable counts as absent.
std::optional<std::string> variable(const char* name);
void set_variable(const char* name, const std::string& value);

std::string host_name();

/// The cores that this process may run on.
std::size_t core_count();

/// 16 hexadecimal digits that nobody can guess.
std::string random_name();

/// Starts a thread that takes no signal, so that the program's own threads get them all. Like
/// std::thread, it throws std::system_error if it cannot.
std::thread start_thread(const char* name, std::function<void()> body);

/// Changes in the child of every fork.
std::uint64_t fork_count();

/// Tells the core that this thread is spinning.
inline void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace standfast::os
