#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "agent/options.hpp"
#include "base/time.hpp"
#include "cli/drill/trace.hpp"
#include "os/fd.hpp"

namespace standfast::cli::drill {

/// What came of one job.
struct Run {
  std::optional<int> signal;  ///< That has ended the drill. Nothing else is then filled in.
  std::string failure;        ///< Empty if the job ended well.
  Seconds time{};
  std::vector<std::string> struck;  ///< As --inject takes them.
  std::size_t losses = 0;           ///< Of ranks, for any reason.
  bool reported = false;            ///< Whether a rank reported a fault, or a comparison found one.
  Trace trace;
  std::filesystem::path output;  ///< Of the program and its agent.
};

/// Runs a drill's jobs, one at a time, in a temporary folder that goes when it does. It takes over
/// the signals that would end this process, which must have one thread.
class Runner {
 public:
  Runner() = default;
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  Runner(Runner&&) = delete;
  Runner& operator=(Runner&&) = delete;
  ~Runner();

  /// Output and events go to the folder `logs`, if it is not empty.
  Status open(const std::string& logs);

  /// An error means that nothing could be started. `name` is for the run's files.
  Result<Run> run(agent::Options options, const std::string& name, Catalogue& catalogue);

  /// Where the run's output is once the drill has ended.
  [[nodiscard]] Result<std::filesystem::path> keep_output(const Run& run) const;

 private:
  os::Fd signals_;
  std::filesystem::path folder_;
  std::filesystem::path logs_;
};

}  // namespace standfast::cli::drill
