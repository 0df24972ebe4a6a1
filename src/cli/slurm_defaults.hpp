#pragma once

#include "cli/run_flags.hpp"

namespace standfast::cli {

/// If this process is a task of srun, it is one host of the job: fills in the flags that were not
/// given from what Slurm says.
Status take_slurm_defaults(RunFlags& flags);

}  // namespace standfast::cli
