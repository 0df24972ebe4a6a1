// The port at which a job's agents meet, if nobody has named one. Every host derives the same, and
// different jobs seldom do. All lie below torchrun's ports and those that the kernel hands out.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace standfast::launch {

/// MASTER_PORT is held by torchrun's store, so no other job has it on that host. Its neighbours may
/// be other jobs', so this goes to a range of its own.
std::uint16_t port_beside(std::size_t master_port);

/// Slurm's steps that are close in time get different ones.
std::uint16_t port_of_step(std::size_t job, std::size_t step);

/// `job` is any text that tells the job from others.
std::uint16_t port_of_job(std::string_view job);

}  // namespace standfast::launch
