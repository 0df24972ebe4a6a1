#include "transport/fabric/library.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>

#include "os/symbols.hpp"
#include "os/system.hpp"

namespace standfast::transport::fabric {
namespace {

// An exit waits so long for a call that is under way, which may be the exiting thread's own.
constexpr Duration kLastCall = std::chrono::seconds(1);

std::timed_mutex permits;
std::atomic<bool> exiting;
std::atomic<pid_t> loader;  // A forked child has no thread to wait for.

/// Libraries are finalised in the order in which they were loaded, after all `atexit` functions.
[[gnu::destructor]] void refuse_permits() {
  exiting = true;
  // ThreadSanitizer does not know the call that a deadline on the steady clock makes.
  if (loader == ::getpid() && permits.try_lock_until(std::chrono::system_clock::now() + kLastCall))
    permits.unlock();
}

Result<Library> load() {
  const std::string name = os::variable("STANDFAST_FABRIC_LIBRARY").value_or("libfabric.so.1");
  // One that was there before may be finalised before this library is.
  if (::dlopen(name.c_str(), RTLD_NOW | RTLD_NOLOAD) != nullptr)
    static_cast<void>(std::atexit(refuse_permits));
  const SignalKeeper keeper;
  void* const handle = ::dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
  Library loaded;
  if (handle != nullptr && os::find_symbol(handle, "fi_getinfo", loaded.get_info) &&
      os::find_symbol(handle, "fi_dupinfo", loaded.copy_info) &&
      os::find_symbol(handle, "fi_freeinfo", loaded.free_info) &&
      os::find_symbol(handle, "fi_fabric", loaded.open_fabric) &&
      os::find_symbol(handle, "fi_strerror", loaded.explain)) {
    loader = ::getpid();
    return loaded;
  }
  return Error(ErrorKind::system,
               fmt::format("--transport fabric cannot load libfabric: {}", ::dlerror()));
}

}  // namespace

Status Library::check(std::ptrdiff_t code, std::string_view action) const {
  if (code >= 0) return {};
  return Error(ErrorKind::system,
               fmt::format("libfabric cannot {}: {}", action, explain(static_cast<int>(-code))));
}

const Result<Library>& library() {
  // Never destroyed: it is in use until the permits end.
  static const auto* const loaded = new Result<Library>(load());
  return *loaded;
}

SignalKeeper::SignalKeeper() {
  for (int number = 1; number <= SIGSYS; ++number) ::sigaction(number, nullptr, &before_[number]);
}

SignalKeeper::~SignalKeeper() {
  for (int number = 1; number <= SIGSYS; ++number) {
    struct sigaction now{};
    if (::sigaction(number, nullptr, &now) == 0 && now.sa_handler != before_[number].sa_handler)
      ::sigaction(number, &before_[number], nullptr);
  }
}

Permit::Permit() : lock_(permits), granted_(!exiting) {}

}  // namespace standfast::transport::fabric
