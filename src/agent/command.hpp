#pragma once

#include <optional>
#include <string>
#include <vector>

#include "agent/options.hpp"
#include "os/process.hpp"

namespace standfast::agent {

/// How the job's processes are started: with which program, arguments and variables.
class Command {
 public:
  /// Fails, in one line, if the program cannot be found.
  static Result<Command> resolve(const Options& options, const std::string& job_id,
                                 const std::string& agent_name);

  /// A spare has no rank yet, and is a `replacement`.
  [[nodiscard]] os::Launch worker(WorkerId id, std::optional<Rank> rank, bool replacement) const;

  /// Whether spares can be forked from a `nursery`.
  [[nodiscard]] bool is_python_script() const { return script_at_ > 0; }
  [[nodiscard]] os::Launch nursery(int socket) const;

  /// Whether `pid`, which has joined the job, shows that a spare can wait inside `init`. A wrapper
  /// or an interpreter may need its rank before that.
  [[nodiscard]] bool can_wait_in_init(int pid) const;

 private:
  os::Launch launch_;
  std::size_t script_at_ = 0;  ///< Where the script, or -m, stands in the arguments.
};

}  // namespace standfast::agent
