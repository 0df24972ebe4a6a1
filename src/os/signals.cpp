#include "os/signals.hpp"

#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <initializer_list>

namespace standfast::os {

Result<Fd> catch_signals() {
  sigset_t set{};
  ::sigemptyset(&set);
  for (const int number : {SIGCHLD, SIGINT, SIGTERM, SIGUSR1, SIGQUIT}) ::sigaddset(&set, number);
  struct sigaction hangup{};
  ::sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler != SIG_IGN) ::sigaddset(&set, SIGHUP);
  Fd caught(::signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!caught.valid()) return failure("catch signals");
  ::pthread_sigmask(SIG_BLOCK, &set, nullptr);
  return caught;
}

std::optional<Signal> take_signal(const Fd& caught) {
  signalfd_siginfo facts{};
  if (::read(caught.get(), &facts, sizeof facts) <= 0) return std::nullopt;
  return Signal{static_cast<int>(facts.ssi_signo), facts.ssi_code == SI_KERNEL,
                static_cast<int>(facts.ssi_pid)};
}

void signal_when_orphaned(int number) { ::prctl(PR_SET_PDEATHSIG, number); }

SignalShield::SignalShield() {
  sigset_t all{};
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before_);
}

}  // namespace standfast::os
