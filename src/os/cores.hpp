// Which processors a process may run on.
#pragma once

#include <vector>

namespace standfast::os {

/// Hardware threads, by the kernel's numbers.
using Processors = std::vector<int>;

/// Those that a thread may run on, or with 0 the calling one. None if there is no such thread.
Processors processors_of(int thread);

/// The processor that the calling thread is on.
unsigned current_core();

/// A list for each core. Cores of one socket are together.
std::vector<Processors> by_core(const Processors& processors);

/// Does nothing if the system refuses. 0 is the calling thread.
void bind_thread(int thread, const Processors& processors);
/// All of its threads.
void bind_process(int pid, const Processors& processors);

}  // namespace standfast::os
