// The exchange through PMIx, for mpirun and `srun --mpi=pmix`.
#pragma once

#include "launch/placement.hpp"

namespace standfast::launch {

/// Loads libpmix, or the library that STANDFAST_PMIX_LIBRARY names. Nothing is linked with it.
Status load_pmix();

/// Call `load_pmix` first. The connection to the PMIx server is closed before this returns, since
/// Slurm ends the whole step when a connected client dies.
Result<Placement> ask_pmix(Patience& patience);

}  // namespace standfast::launch
