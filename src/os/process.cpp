#include "os/process.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstring>
#include <sstream>

#include "base/try.hpp"
#include "os/procfs.hpp"
#include "os/signals.hpp"
#include "os/system.hpp"

namespace standfast::os {
namespace {

constexpr int kSignalStatus = 128;

/// The first version of the kernel's pidfd_info, which older headers lack.
struct PidfdInfo {
  static constexpr std::uint64_t kExit = 1U << 3U;

  std::uint64_t mask = kExit;
  std::uint64_t cgroup = 0;
  std::array<std::uint32_t, 11> ids{};
  std::int32_t exit_code = 0;
};
constexpr auto kGetPidfdInfo = _IOWR(0xFF, 11, PidfdInfo);

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

bool is_runnable(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) && ::access(path.c_str(), X_OK) == 0;
}

// Between fork and exec: only calls that are safe in a signal handler. Signals are blocked.
void become(const Launch& launch, int parent, char** arguments, char** environment) {
  signal_when_orphaned(SIGKILL);
  if (::getppid() != parent) return;
  for (int signal = 1; signal < NSIG; ++signal) {
    const auto before = std::signal(signal, SIG_DFL);
    if (signal == SIGHUP && before == SIG_IGN) static_cast<void>(std::signal(signal, SIG_IGN));
  }
  sigset_t none{};
  ::sigemptyset(&none);
  ::pthread_sigmask(SIG_SETMASK, &none, nullptr);
  if (launch.in != STDIN_FILENO && ::dup2(launch.in, STDIN_FILENO) < 0) return;
  if (::dup2(launch.out, STDOUT_FILENO) < 0 || ::dup2(launch.err, STDERR_FILENO) < 0) return;
  if (launch.inherited >= 0) ::fcntl(launch.inherited, F_SETFD, 0);
  ::execve(launch.program.c_str(), arguments, environment);
}

}  // namespace

Environment own_environment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text(*entry);
    if (const auto equals = text.find('='); equals != std::string_view::npos) {
      environment.emplace(text.substr(0, equals), text.substr(equals + 1));
    }
  }
  return environment;
}

Result<std::filesystem::path> find_program(const std::string& name) {
  const auto refuse = [&](const std::string& reason) {
    return Error(ErrorKind::invalid_argument, "cannot run '" + name + "': " + reason);
  };
  std::error_code ignored;
  if (name.find('/') != std::string::npos) {
    if (is_runnable(name)) return std::filesystem::path(name);
    return refuse(std::filesystem::exists(name, ignored) ? "not an executable file"
                                                         : "no such file");
  }
  std::istringstream folders(variable("PATH").value_or("/usr/bin:/bin"));
  for (std::string folder; std::getline(folders, folder, ':');) {
    const auto path = std::filesystem::path(folder.empty() ? "." : folder) / name;
    if (is_runnable(path)) return path;
  }
  return refuse(is_runnable(name) ? "not on the PATH; write ./" + name : "no such program");
}

Result<int> spawn(const Launch& launch) {
  std::vector<std::string> arguments = launch.arguments;
  std::vector<std::string> variables;
  for (const auto& [name, value] : launch.environment) variables.push_back(name + "=" += value);
  std::vector<char*> argument_pointers = pointers_to(arguments);
  std::vector<char*> variable_pointers = pointers_to(variables);
  Result<Pipe> report = make_pipe();  // Closed by a successful exec; otherwise it carries errno.
  SF_TRY(report);

  const SignalShield shield;
  const int parent = ::getpid();
  const int pid = ::fork();
  if (pid == 0) {
    become(launch, parent, argument_pointers.data(), variable_pointers.data());
    const int cause = errno;
    ::_exit(::write(report.value().writer.get(), &cause, sizeof cause) < 0 ? 2 : 1);
  }
  int cause = errno;
  report.value().writer = Fd();
  if (pid > 0) {
    if (TEMP_FAILURE_RETRY(::read(report.value().reader.get(), &cause, sizeof cause)) <= 0)
      return pid;
    wait_for(pid);
  }
  errno = cause;
  return failure("run '" + launch.program.string() + "'");
}

std::optional<int> Exit::signal() const {
  return WIFSIGNALED(raw) ? std::optional(WTERMSIG(raw)) : std::nullopt;
}

int Exit::status() const {
  return WIFSIGNALED(raw) ? kSignalStatus + WTERMSIG(raw) : WEXITSTATUS(raw);
}

Exit Exit::behind_shell() const {
  const int signal = status() - kSignalStatus;
  return signal > 0 && signal < NSIG ? Exit{signal} : *this;
}

std::string Exit::describe() const {
  if (WIFSIGNALED(raw)) return "was killed by " + signal_name(WTERMSIG(raw));
  return "exited with status " + std::to_string(status());
}

std::string signal_name(int signal) {
  const char* name = ::sigabbrev_np(signal);
  return name != nullptr ? std::string("SIG") + name : "signal " + std::to_string(signal);
}

std::optional<Reaped> reap() {
  Reaped child;
  child.pid = ::waitpid(-1, &child.exit.raw, WNOHANG);
  return child.pid > 0 ? std::optional(child) : std::nullopt;
}

Exit wait_for(int pid) {
  Exit exit;
  TEMP_FAILURE_RETRY(::waitpid(pid, &exit.raw, 0));
  return exit;
}

void adopt_orphans() { ::prctl(PR_SET_CHILD_SUBREAPER, 1); }

void end_descendants(const std::set<int>& spared) {
  std::set<int> skipped = spared;
  for (;;) {  // Each generation that dies hands us the next.
    std::set<int> doomed = children();
    std::erase_if(doomed, [&](int pid) { return skipped.contains(pid); });
    if (doomed.empty()) return;
    for (const int pid : doomed) {
      if (::kill(pid, SIGKILL) != 0) skipped.insert(pid);  // It has become another user's.
    }
    for (const int pid : doomed) {
      if (!skipped.contains(pid)) wait_for(pid);
    }
  }
}

ProcessHandle::ProcessHandle(int pid)
    : pid_(pid),
      handle_(static_cast<int>(::syscall(SYS_pidfd_open, pid, 0))),
      by_pid_(!handle_.valid() && errno != ESRCH && pid > 0) {}

bool ProcessHandle::has_ended() const {
  if (handle_.valid()) return await_readable(handle_, Duration::zero());
  if (!by_pid_) return pid_ != 0;
  const auto facts = facts_of(pid_);
  return !facts || facts->ended;
}

std::optional<Exit> ProcessHandle::exit() const {
  if (const auto facts = facts_of(pid_); facts && facts->ended) return facts->exit;
  PidfdInfo info;
  if (::ioctl(handle_.get(), kGetPidfdInfo, &info) != 0 || (info.mask & PidfdInfo::kExit) == 0)
    return std::nullopt;
  return Exit{info.exit_code};
}

void ProcessHandle::signal(int signal) const {
  if (handle_.valid()) {
    ::syscall(SYS_pidfd_send_signal, handle_.get(), signal, nullptr, 0);
  } else if (by_pid_) {
    ::kill(pid_, signal);
  }
}

}  // namespace standfast::os
