#pragma once

#include <cstddef>
#include <filesystem>

#include "os/cores.hpp"
#include "wire/caches.hpp"

namespace standfast::os {

/// For each of so many ranks that run on these processors. A level that the kernel does not
/// describe keeps its default.
wire::Caches caches_for(std::size_t ranks, const Processors& processors,
                        const std::filesystem::path& folder = "/sys/devices/system/cpu");

}  // namespace standfast::os
