#pragma once

#include <functional>
#include <string>
#include <system_error>
#include <utility>

#include "os/system.hpp"
#include "standfast/error.hpp"

namespace standfast::agent {

/// Runs work that waits for a disk on a thread that is never joined, so that a disk that hangs
/// cannot keep the agent's process from ending.
inline Status start_errand(const char* name, std::function<void()> work) {
  try {
    os::start_thread(name, std::move(work)).detach();
    return {};
  } catch (const std::system_error& problem) {
    return Error(ErrorKind::system, std::string("cannot start a thread: ") + problem.what());
  }
}

}  // namespace standfast::agent
