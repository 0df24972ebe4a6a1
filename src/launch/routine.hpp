// The settings for checkpoints, from the command's flags or from their variables.
#pragma once

#include <string>

#include "standfast/error.hpp"
#include "wire/loop.hpp"

namespace standfast::launch {

/// As they were typed. One that was not given is empty.
struct RoutineFlags {
  std::string checkpoint_dir;
  std::string checkpoint_every;
  std::string checkpoint_keep;
  std::string verify_every;
};

/// The folder may begin with `~`, or be relative to the working one. It need not exist.
Result<wire::Routine> read_routine(const RoutineFlags& flags);

/// From STANDFAST_CHECKPOINT_DIR and its kin, for a process that has no agent.
Result<wire::Routine> read_routine();

}  // namespace standfast::launch
