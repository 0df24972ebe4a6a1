// Starting the agent of a host whose ranks another launcher has started.
#pragma once

#include <string>

#include "launch/placement.hpp"

namespace standfast::launch {

/// Returns once an agent listens on `name`, or with its reason for not doing so. The agent is no
/// child of this process, and has none of its descriptors.
Status summon_agent(const std::string& name, const std::string& job_id, const Placement& placement,
                    Patience& patience);

}  // namespace standfast::launch
