// Gives each rank cores of its own, so that no two spin on one, and each keeps its caches.
#pragma once

#include <cstddef>
#include <span>

#include "os/cores.hpp"

namespace standfast::agent {

/// The `index`-th of `ranks` runs of neighbours among `cores`: whole cores if there are enough, and
/// otherwise hardware threads. Empty unless every rank gets at least `threads` processors.
os::Processors share_of(std::span<const os::Processors> cores, std::size_t index, std::size_t ranks,
                        std::size_t threads);

/// Binds a process to its share of this agent's cores, unless it has been bound already.
void bind_rank(int pid, std::size_t index, std::size_t ranks);

}  // namespace standfast::agent
