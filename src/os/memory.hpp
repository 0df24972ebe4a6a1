// Anonymous shared memory: it has no name to leak, and does not count against /dev/shm.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "os/fd.hpp"

namespace standfast::os {

/// All `bytes` are reserved now, so that touching them later cannot raise SIGBUS.
Result<Fd> make_memory_file(const char* name, std::size_t bytes);

/// Makes the file longer, and reserves nothing.
Status extend(const Fd& file, std::size_t bytes);
Status reserve(const Fd& file, std::size_t offset, std::size_t bytes);

/// Maps a file of exactly `bytes` for as long as the pointer has an owner.
Result<std::shared_ptr<std::byte>> map(const Fd& file, std::size_t bytes);

/// Grows the file as needed.
Status write_at(const Fd& file, std::size_t offset, std::span<const std::byte> bytes);

/// False if the file ends first.
bool read_at(const Fd& file, std::size_t offset, std::span<std::byte> bytes);

}  // namespace standfast::os
