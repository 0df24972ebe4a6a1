// Starting, signalling and reaping processes.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "os/fd.hpp"

namespace standfast::os {

using Environment = std::map<std::string, std::string>;

Environment own_environment();

/// The executable file that a shell would run for `name`.
Result<std::filesystem::path> find_program(const std::string& name);

struct Launch {
  std::filesystem::path program;
  std::vector<std::string> arguments;  ///< With the program's name first.
  Environment environment;
  int in = 0;
  int out = 1;
  int err = 2;
  int inherited = -1;  ///< A further descriptor that stays open.
};

/// Returns the pid of a child that is killed when the calling thread ends.
Result<int> spawn(const Launch& launch);

/// How a process ended, as `waitpid` encodes it.
struct Exit {
  int raw = 0;

  [[nodiscard]] std::optional<int> signal() const;
  /// As a shell reports it: the status, or 128 plus the signal.
  [[nodiscard]] int status() const;
  /// How the command ended, if this is the end of a shell that passed its status on.
  [[nodiscard]] Exit behind_shell() const;
  /// "exited with status 3", "was killed by SIGKILL".
  [[nodiscard]] std::string describe() const;
};

/// "SIGKILL".
std::string signal_name(int signal);

struct Reaped {
  int pid = 0;
  Exit exit;
};

/// A child that has ended, without waiting for one.
std::optional<Reaped> reap();
Exit wait_for(int pid);

/// Makes this process the parent of all its descendants that are orphaned.
void adopt_orphans();

/// Kills and reaps every descendant, but for the `spared` children. Call `adopt_orphans` first.
void end_descendants(const std::set<int>& spared = {});

/// Signals one process, and never a later one with the same pid. Where no pidfd is to be had, it
/// goes by the pid until it is closed.
class ProcessHandle {
 public:
  ProcessHandle() = default;
  explicit ProcessHandle(int pid);

  [[nodiscard]] int pid() const { return pid_; }
  void signal(int signal) const;
  /// Readable once the process has ended, or -1.
  [[nodiscard]] int fd() const { return handle_.get(); }
  [[nodiscard]] bool has_ended() const;
  /// Of a process that has ended. Before Linux 6.15 it is known only until the parent reaps it.
  [[nodiscard]] std::optional<Exit> exit() const;
  /// Signals no more, and keeps the pid.
  void close() {
    handle_ = Fd();
    by_pid_ = false;
  }

 private:
  int pid_ = 0;
  Fd handle_;
  bool by_pid_ = false;
};

}  // namespace standfast::os
