#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <memory>
#include <string>

#include "os/fd.hpp"

namespace standfast::os {

/// Takes what `mmap` gave, and unmaps it when its last owner goes.
inline std::shared_ptr<std::byte> own_mapping(void* first, std::size_t bytes) {
  return {static_cast<std::byte*>(first), [bytes](std::byte* mapped) { ::munmap(mapped, bytes); }};
}

/// Private memory that starts as zeros, and costs nothing until it is written.
inline Result<std::shared_ptr<std::byte>> map_zeros(std::size_t bytes) {
  void* first = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (first == MAP_FAILED) return failure("map " + std::to_string(bytes) + " bytes of memory");
  return own_mapping(first, bytes);
}

}  // namespace standfast::os
