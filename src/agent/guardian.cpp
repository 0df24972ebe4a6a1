#include "agent/guardian.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <exception>
#include <filesystem>
#include <set>
#include <utility>

#include "agent/agent.hpp"
#include "base/try.hpp"
#include "os/cores.hpp"
#include "os/procfs.hpp"
#include "os/signals.hpp"
#include "os/system.hpp"
#include "transport/fabric/files.hpp"

namespace standfast::agent {
namespace {

/// The agent keeps several descriptors for each rank.
void allow_all_descriptors() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

/// Whether the job has been told to end since the agent last looked.
bool is_hurried(const os::Fd& signals, const os::Fd& tether) {
  while (const std::optional<os::Signal> signal = os::take_signal(signals)) {
    if (signal->number != SIGCHLD) return true;
  }
  return os::await_readable(tether, Duration::zero());
}

[[noreturn]] void be_agent(const Options& options, Provisions provisions, const os::Fd& signals,
                           const os::Fd& tether) {
  try {
    Relay relay;
    Agent agent(options, std::move(provisions), relay);
    const Ending ending = agent.run(signals, tether);
    if (options.cluster.fabric) transport::fabric::remove_leftovers();
    // Only output is left, and its reader may never take it.
    while (!relay.finish(std::chrono::seconds(1)) && !ending.requested &&
           !is_hurried(signals, tether)) {
    }
    ::_exit(ending.status);
  } catch (const std::exception& problem) {
    os::write_last_words(std::string("standfast: the agent failed: ") + problem.what() + "\n");
    ::_exit(1);
  }
}

os::Exit guard(int agent, const os::Fd& signals) {
  for (;;) {
    os::await_readable(signals, kForever);
    const std::optional<os::Signal> signal = os::take_signal(signals);
    if (signal && signal->number != SIGCHLD) {
      ::kill(agent, signal->number);
      ::kill(agent, SIGCONT);
    }
    while (const std::optional<os::Reaped> child = os::reap()) {
      if (child->pid == agent) return child->exit;
    }
  }
}

void close_inherited_descriptors() {
  std::vector<int> open;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", ignored))
    open.push_back(std::stoi(entry.path().filename()));
  for (const int fd : open) {
    if (fd > STDERR_FILENO) ::close(fd);
  }
}

}  // namespace

Status leave_agent(const Options& options) {
  close_inherited_descriptors();
  os::fill_standard_streams();
  allow_all_descriptors();
  const os::SignalShield shield;  // Launchers signal whole groups, and Slurm all of a step.
  Result<Provisions> provisions = Provisions::gather(options);
  SF_TRY(provisions);
  const Result<os::Pipe> silence = os::make_pipe();  // Stands for both signals and the tether.
  SF_TRY(silence);
  const os::Fd tether = silence.value().reader.duplicate();
  const os::Fd nowhere(::open("/dev/null", O_RDWR | O_CLOEXEC));
  if (!nowhere.valid() || !tether.valid()) return os::failure("detach the agent");

  const int agent = ::fork();
  if (agent < 0) return os::failure("start the agent");
  if (agent > 0) return {};
  ::setsid();
  // The rank that started the agent may be bound to one core, and spin there.
  os::bind_thread(0, os::processors_of(provisions.value().lookout->launcher()));
  for (int fd = 0; fd <= STDERR_FILENO; ++fd) ::dup2(nowhere.get(), fd);
  be_agent(options, std::move(provisions).value(), silence.value().reader, tether);
}

Result<int> run_job(const Options& options) {
  os::fill_standard_streams();
  allow_all_descriptors();
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  if (options.cluster.fabric) os::set_variable("STANDFAST_TRANSPORT", "fabric");  // For the ranks.
  std::optional<Result<Provisions>> provisions = Provisions::gather(options);
  SF_TRY(*provisions);
  Result<os::Pipe> tether = os::make_pipe();  // Its end tells the agent that the guardian is gone.
  SF_TRY(tether);
  const Result<os::Fd> signals = os::catch_signals();
  SF_TRY(signals);
  const std::set<int> inherited = os::children();  // From a shell that ran us by exec.
  os::adopt_orphans();

  const int agent = ::fork();
  if (agent < 0) return os::failure("start the agent");
  if (agent == 0) {
    tether.value().writer = os::Fd();
    os::signal_when_orphaned(SIGCONT);  // A stopped agent would not see the tether end.
    be_agent(options, std::move(*provisions).value(), signals.value(), tether.value().reader);
  }
  provisions.reset();
  const os::Exit exit = guard(agent, signals.value());
  os::end_descendants(inherited);
  if (options.cluster.fabric) transport::fabric::remove_leftovers();
  if (exit.signal()) os::write_last_words("standfast: the agent " + exit.describe() + "\n");
  return exit.status();
}

}  // namespace standfast::agent
