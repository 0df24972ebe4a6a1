// Joining a job whose processes torchrun, mpirun or srun has started.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "launch/identity.hpp"
#include "rank/agent_link.hpp"

namespace standfast::rank {

/// An agent, and its reply to this process's hello.
struct Greeting {
  std::shared_ptr<AgentLink> link;
  Delivery reply;
};

/// Finds this host's agent, which the lowest of its living ranks starts. Nothing, if the job has
/// only this rank.
Result<std::optional<Greeting>> greet_agent(const launch::Identity& own,
                                            const std::function<bool()>& interrupted);

}  // namespace standfast::rank
