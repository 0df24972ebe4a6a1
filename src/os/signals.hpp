// Signals that are read from a descriptor, in place of handlers.
#pragma once

#include <csignal>
#include <optional>
#include <vector>

#include "os/fd.hpp"

namespace standfast::os {

struct Signal {
  int number = 0;
  bool from_terminal = false;  ///< Then the whole process group has got it.
  int sender = 0;
};

/// Blocks the signals for good in this thread, and gives a descriptor that is readable while one is
/// pending. In a forked child it shows the child's signals.
Result<Fd> catch_signals(const std::vector<int>& numbers);

/// Takes a pending signal, without waiting for one.
std::optional<Signal> take_signal(const Fd& caught);

bool is_ignored(int number);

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
