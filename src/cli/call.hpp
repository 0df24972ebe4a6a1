// Finding one of this user's jobs on this machine, and putting a request to its agent.
#pragma once

#include <string>
#include <vector>

#include "agent/requests.hpp"
#include "insight/picture.hpp"
#include "os/connection.hpp"

namespace standfast::cli {

/// Connects to each agent that the job has on this machine, those that are not stopped first.
/// `name` may be a job's id, and is empty for the only job. An error lists the choices.
Result<std::vector<os::Connection>> reach_job(const std::string& name);

/// An agent that goes away or takes too long is a reply that is not ok.
agent::Reply call(os::Connection& agent, const agent::Request& request, Duration timeout);

/// What the job is doing, from one of its agents on this machine. The error is `not_found` if there
/// is no such job, and `aborted` if it gives no answer.
Result<insight::Picture> look_at(const std::string& name, insight::Detail detail);

/// "4400, 4407".
std::string list_pids(const std::vector<os::Connection>& agents);

}  // namespace standfast::cli
