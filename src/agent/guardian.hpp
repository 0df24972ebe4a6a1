#pragma once

#include "agent/options.hpp"
#include "standfast/error.hpp"

namespace standfast::agent {

/// Runs a job to its end, and returns its exit status. Call it while this process has one thread.
///
/// The agent runs in a child, and this process stays behind as its guardian and passes signals on.
/// Each of the two adopts orphans, and ends all its descendants if the other is killed. So nothing
/// that the job started outlives it, however it ends.
Result<int> run_job(const Options& options);

/// Leaves an agent behind for ranks that another launcher has started, and returns at once. The
/// agent has no descriptor, session or processor binding of theirs, and takes no signal: it ends
/// when they have.
Status leave_agent(const Options& options);

}  // namespace standfast::agent
