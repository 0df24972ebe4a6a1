// Signals that are read from a descriptor, in place of handlers.
#pragma once

#include <csignal>
#include <optional>

#include "os/fd.hpp"

namespace standfast::os {

struct Signal {
  int number = 0;
  bool from_terminal = false;  ///< Then the whole process group has got it.
  int sender = 0;
};

/// Blocks SIGCHLD and the signals that drain a host or end a job, for good in this thread, and
/// gives a descriptor that is readable while one is pending. In a forked child it shows the child's
/// signals. SIGHUP is not among them under nohup.
Result<Fd> catch_signals();

/// Takes a pending signal, without waiting for one.
std::optional<Signal> take_signal(const Fd& caught);

/// Has the kernel send this process a signal when its parent ends.
void signal_when_orphaned(int number);

/// Blocks every signal in this thread while it exists.
class SignalShield {
 public:
  SignalShield();
  SignalShield(const SignalShield&) = delete;
  SignalShield& operator=(const SignalShield&) = delete;
  SignalShield(SignalShield&&) = delete;
  SignalShield& operator=(SignalShield&&) = delete;
  ~SignalShield() { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace standfast::os
