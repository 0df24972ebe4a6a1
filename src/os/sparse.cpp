#include "os/sparse.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <string>

#include "os/mapping.hpp"

namespace standfast::os {

Status check_file_limit(std::size_t end) {
  rlimit limit{};
  if (::getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur >= end) return {};
  return Error(ErrorKind::system, "a sparse memory file needs a length of " + std::to_string(end) +
                                      " bytes, and `ulimit -f` allows " +
                                      std::to_string(limit.rlim_cur));
}

Result<std::shared_ptr<std::byte>> map(const Fd& file, Stretch stretch) {
  void* first = ::mmap(nullptr, stretch.size, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(),
                       static_cast<off_t>(stretch.offset));
  if (first == MAP_FAILED)
    return failure("map " + std::to_string(stretch.size) + " bytes of shared memory");
  ::madvise(first, stretch.size, MADV_DONTDUMP);
  return own_mapping(first, stretch.size);
}

// Faults for reading map many pages at a time, and those of a memory file are writable at once.
void populate(std::span<std::byte> memory) {
  ::madvise(memory.data(), memory.size(), MADV_POPULATE_READ);
}

void discard(const Fd& file, Stretch stretch) {
  ::fallocate(file.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
              static_cast<off_t>(stretch.offset), static_cast<off_t>(stretch.size));
}

std::optional<Stretch> first_written(const Fd& file, Stretch within, std::size_t most) {
  const auto end = static_cast<off_t>(within.offset + within.size);
  const off_t first = ::lseek(file.get(), static_cast<off_t>(within.offset), SEEK_DATA);
  if (first < 0 || first >= end) return std::nullopt;
  off_t last = first + std::min(end - first, static_cast<off_t>(most)) - 1;
  // The search for a hole visits every page on its way, so it is made only if one is near.
  if (::lseek(file.get(), last, SEEK_DATA) != last)
    last = std::clamp(::lseek(file.get(), first, SEEK_HOLE) - 1, first, last);
  return Stretch{static_cast<std::size_t>(first), static_cast<std::size_t>(last - first + 1)};
}

}  // namespace standfast::os
