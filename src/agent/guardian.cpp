#include "agent/guardian.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <set>
#include <utility>

#include "agent/agent.hpp"
#include "base/try.hpp"
#include "os/procfs.hpp"

namespace standfast::agent {
namespace {

/// The agent keeps several descriptors for each rank.
void allow_all_descriptors() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

os::Exit guard(int agent, const sigset_t& signals) {
  for (;;) {
    int signal = 0;
    ::sigwait(&signals, &signal);
    if (signal != SIGCHLD) ::kill(agent, signal);
    while (const std::optional<os::Reaped> child = os::reap()) {
      if (child->pid == agent) return child->exit;
    }
  }
}

}  // namespace

std::vector<int> ending_signals() {
  std::vector<int> signals{SIGINT, SIGTERM, SIGQUIT};
  struct sigaction hangup{};
  ::sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler != SIG_IGN) signals.push_back(SIGHUP);
  return signals;
}

Result<int> run_job(const Options& options) {
  allow_all_descriptors();
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  std::optional<Result<Provisions>> provisions = Provisions::gather(options);
  SF_TRY(*provisions);
  Result<os::Pipe> tether = os::make_pipe();  // Its end tells the agent that the guardian is gone.
  SF_TRY(tether);

  sigset_t signals{};
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGCHLD);
  for (const int signal : ending_signals()) ::sigaddset(&signals, signal);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  const std::set<int> inherited = os::children();  // From a shell that ran us by exec.
  os::adopt_orphans();

  const int agent = ::fork();
  if (agent < 0) return os::failure("start the agent");
  if (agent == 0) {
    tether.value().writer = os::Fd();
    const int status = [&] {
      Agent running(options, std::move(*provisions).value());
      ::pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
      return running.run(tether.value().reader);
    }();
    ::_exit(status);
  }
  provisions.reset();
  const os::Exit exit = guard(agent, signals);
  if (!exit.signal()) return exit.status();
  os::end_descendants(inherited);
  static_cast<void>(os::write_all(STDERR_FILENO, "standfast: the agent " + exit.describe() + "\n"));
  return exit.status();
}

}  // namespace standfast::agent
