#include "os/memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <string>

#include "base/try.hpp"
#include "os/mapping.hpp"

namespace standfast::os {

Result<Fd> make_memory_file(const char* name, std::size_t bytes) {
  Fd file(::memfd_create(name, MFD_CLOEXEC));
  if (!file.valid()) return failure("create shared memory");
  SF_TRY(reserve(file, 0, bytes));
  return file;
}

Status extend(const Fd& file, std::size_t bytes) {
  if (::ftruncate(file.get(), static_cast<off_t>(bytes)) == 0) return {};
  return failure("make shared memory of " + std::to_string(bytes) + " bytes");
}

Status reserve(const Fd& file, std::size_t offset, std::size_t bytes) {
  while (bytes > 0 &&
         ::fallocate(file.get(), 0, static_cast<off_t>(offset), static_cast<off_t>(bytes)) != 0) {
    if (errno != EINTR)
      return failure("reserve " + std::to_string(bytes) + " bytes of shared memory");
  }
  return {};
}

Result<std::shared_ptr<std::byte>> map(const Fd& file, std::size_t bytes) {
  struct stat facts{};
  if (::fstat(file.get(), &facts) != 0) return failure("map shared memory");
  if (static_cast<std::size_t>(facts.st_size) != bytes) {
    return Error(ErrorKind::system, "cannot map shared memory: it has the wrong size");
  }
  void* first = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (first == MAP_FAILED)
    return failure("map " + std::to_string(bytes) + " bytes of shared memory");
  return own_mapping(first, bytes);
}

Status write_at(const Fd& file, std::size_t offset, std::span<const std::byte> bytes) {
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t written = ::pwrite(file.get(), bytes.data() + done, bytes.size() - done,
                                     static_cast<off_t>(offset + done));
    if (written < 0 && errno != EINTR) return failure("write to shared memory");
    if (written > 0) done += static_cast<std::size_t>(written);
  }
  return {};
}

bool read_at(const Fd& file, std::size_t offset, std::span<std::byte> bytes) {
  return ::pread(file.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset)) ==
         std::ssize(bytes);
}

}  // namespace standfast::os
