#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "agent/options.hpp"
#include "membership/applicant.hpp"
#include "os/process.hpp"

namespace standfast::agent {

/// What a process is in the job.
struct Posting {
  Rank rank{};
  Tenure tenure{};
  std::uint32_t berth = 0;
  std::uint32_t space = 0;
  std::uint32_t host = 0;  ///< Its host's index in the layout.
};

/// How the job's processes are started: with which program, arguments and variables.
class Command {
 public:
  /// Fails, in one line, if a program cannot be found.
  static Result<Command> resolve(const Options& options, const std::string& agent_name);

  /// How to start a program that is no rank, in this process's environment.
  static Result<os::Launch> outsider(const std::vector<std::string>& words);

  /// Before the first process, once the job is known.
  void describe_job(const Options& options, const membership::Terms& terms,
                    const wire::Layout& layout, HostId self);

  /// A spare has no posting yet. It runs the first namespace's program.
  [[nodiscard]] os::Launch worker(WorkerId id, const std::optional<Posting>& posting) const;

  /// Whether spares can be forked from a `nursery`.
  [[nodiscard]] bool is_python_script() const { return script_at_ > 0; }
  [[nodiscard]] os::Launch nursery(int socket) const;

  /// Whether `pid`, which has joined the job, shows that a spare can wait inside `init`. A wrapper
  /// or an interpreter may need its rank before that.
  [[nodiscard]] bool can_wait_in_init(int pid) const;

 private:
  [[nodiscard]] os::Launch launch_of(std::uint32_t space) const;

  std::vector<os::Launch> programs_;  ///< By namespace.
  os::Environment variables_;
  std::size_t script_at_ = 0;  ///< Where the script, or -m, stands in the first one's arguments.
};

}  // namespace standfast::agent
