// `standfast status --serve`: a job's page and metrics, from a process apart from its agent.
#pragma once

#include <string>

#include "standfast/error.hpp"
#include "wire/layout.hpp"

namespace standfast::cli {

/// Says where it listens, and returns when the job has left this machine.
Status serve_status(const std::string& job_id, const wire::Address& address);

}  // namespace standfast::cli
