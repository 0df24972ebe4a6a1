// libfabric, loaded at run time, and what keeps it from harming the process that it is loaded into.
#pragma once

#include <rdma/fabric.h>

#include <array>
#include <csignal>
#include <cstddef>
#include <mutex>
#include <string>
#include <string_view>

#include "os/signals.hpp"
#include "standfast/error.hpp"

namespace standfast::transport::fabric {

/// Every other function of libfabric is inline, and calls through the objects that these give.
struct Library {
  decltype(&fi_getinfo) get_info = nullptr;
  decltype(&fi_dupinfo) copy_info = nullptr;
  decltype(&fi_freeinfo) free_info = nullptr;
  decltype(&fi_fabric) open_fabric = nullptr;
  decltype(&fi_strerror) explain = nullptr;

  /// Of what a call has returned: "libfabric cannot <action>: <what the code means>".
  Status check(std::ptrdiff_t code, std::string_view action) const;
};

/// Loads it on first use, for good.
const Result<Library>& library();

/// Undoes what is done to the signal handlers while it exists, and keeps signals from the threads
/// that are started. Providers, and libraries that they link, install handlers as they start.
class SignalKeeper {
 public:
  SignalKeeper();
  SignalKeeper(const SignalKeeper&) = delete;
  SignalKeeper& operator=(const SignalKeeper&) = delete;
  SignalKeeper(SignalKeeper&&) = delete;
  SignalKeeper& operator=(SignalKeeper&&) = delete;
  ~SignalKeeper();

 private:
  os::SignalShield shield_;
  std::array<struct sigaction, SIGSYS + 1> before_{};
};

/// Held during calls into libfabric, since a rank's threads go on while the process exits. It is
/// refused once libfabric is about to be finalised.
class Permit {
 public:
  Permit();
  explicit operator bool() const { return granted_; }

 private:
  std::unique_lock<std::timed_mutex> lock_;
  bool granted_;
};

}  // namespace standfast::transport::fabric
