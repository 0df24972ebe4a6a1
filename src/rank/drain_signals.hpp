// Slurm, torchrun and some containers send the signal that announces a host's end to its ranks. A
// rank that catches it leaves word on its lifeline, and its agent drains the host.
#pragma once

#include "os/lifeline.hpp"

namespace standfast::rank {

/// The lifeline of this process, for as long as it is in a job that has an agent. With null, the
/// signals get their default action back.
void set_drain_lifeline(os::Lifeline* lifeline);

/// Catches SIGTERM and SIGUSR1, unless the program has its own plans for them or there is no agent.
/// They still end a forked child, and the rank once its agent wants that.
void catch_drain_signals();

}  // namespace standfast::rank
