// `standfast status --serve`: a job's page and metrics, from a process apart from its agent.
#pragma once

#include <string>
#include <string_view>

#include "standfast/error.hpp"
#include "wire/layout.hpp"

namespace standfast::cli {

/// "9400", which is on loopback, "0.0.0.0:9400" or "[::1]:0".
Result<wire::Address> read_serve_address(std::string_view text);

/// Says where it listens, and returns when the job has left this machine.
Status serve_status(const std::string& job_id, const wire::Address& address);

}  // namespace standfast::cli
