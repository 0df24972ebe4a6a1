// Stretches of a sparse memory file, which takes memory only where it is written or reserved.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>

#include "os/fd.hpp"

namespace standfast::os {

struct Stretch {
  std::size_t offset = 0;
  std::size_t size = 0;
};

/// Whether this process may write at offsets below `end`. Past its limit it would get SIGXFSZ.
Status check_file_limit(std::size_t end);

/// For as long as the pointer has an owner. The stretch begins at a page, and only what the file
/// has of it may be touched. Core dumps leave it out.
Result<std::shared_ptr<std::byte>> map(const Fd& file, Stretch stretch);

/// Saves a fault for each page of mapped memory, where the kernel can. It begins at a page.
void populate(std::span<std::byte> memory);

/// Gives the memory back. The stretch then reads as zeros.
void discard(const Fd& file, Stretch stretch);

/// The first written bytes of `within`, and at most `most`, which also bounds the time that it
/// takes.
std::optional<Stretch> first_written(const Fd& file, Stretch within, std::size_t most);

}  // namespace standfast::os
