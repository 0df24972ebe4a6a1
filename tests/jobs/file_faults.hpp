// Stands between the library and the file system, for all paths below a folder "ckpt". A program's
// own definitions of these calls take the place of the C library's.
#pragma once

#include <dirent.h>
#include <dlfcn.h>
#include <sys/stat.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "program.hpp"

namespace program {

/// All but `fail` are set before the first checkpoint.
struct FileFaults {
  int rank = 0;
  bool log = false;       ///< Reports each change before it is made.
  int halt = -1;          ///< From this change of the whole job's on, none is made.
  int die = -1;           ///< The rank that comes to this one is killed.
  std::string misread{};  ///< This rank reads a wrong bit from each file that has this in its path.
  bool caching = false;   ///< A rank's first listing after its index shows no index.
  std::atomic<int> fail = -1;  ///< Each change with a multiple of this number fails.
};

inline FileFaults& file_faults() {
  static FileFaults& faults = *new FileFaults;  // Other threads write until the very end.
  return faults;
}

inline thread_local bool listing_is_stale = false;

inline std::string path_of(int fd) {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(fd), ignored);
}

inline bool is_watched(const std::string& path) { return path.find("/ckpt") != std::string::npos; }

template <typename Function>
Function* original(const char* name) {
  return reinterpret_cast<Function*>(::dlsym(RTLD_NEXT, name));
}

/// Counts the job's changes from 1, as the length of a file.
inline int count_change() {
  const int file = ::open("changes", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR);
  require(::write(file, "x", 1) == 1, "the change is counted");
  const off_t count = ::lseek(file, 0, SEEK_CUR);
  ::close(file);
  return static_cast<int>(count);
}

inline bool permits(const std::string& call, const std::string& path) {
  if (!is_watched(path)) return true;
  const FileFaults& faults = file_faults();
  const int count = count_change();
  if (faults.log) report(faults.rank, "change", std::to_string(count) + " " + call + " " + path);
  if (count == faults.die) die();
  if (faults.halt > 0 && count >= faults.halt) {
    report(faults.rank, "halted");
    await_gate("never");
  }
  if (faults.fail <= 0 || count % faults.fail != 0) return true;
  errno = EIO;
  return false;
}

}  // namespace program

// NOLINTBEGIN(misc-definitions-in-headers, readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility push(default)
extern "C" {

int mkdir(const char* path, mode_t mode) noexcept {
  if (!program::permits("mkdir", path)) return -1;
  return program::original<int(const char*, mode_t)>("mkdir")(path, mode);
}

ssize_t write(int fd, const void* data, size_t size) {
  if (!program::permits("write", program::path_of(fd))) return -1;
  return program::original<ssize_t(int, const void*, size_t)>("write")(fd, data, size);
}

int fsync(int fd) {
  if (!program::permits("fsync", program::path_of(fd))) return -1;
  return program::original<int(int)>("fsync")(fd);
}

int rename(const char* from, const char* to) noexcept {
  if (!program::permits("rename", from)) return -1;
  program::listing_is_stale = program::file_faults().caching && std::string(to).ends_with(".json");
  return program::original<int(const char*, const char*)>("rename")(from, to);
}

int remove(const char* path) noexcept {
  if (!program::permits("remove", path)) return -1;
  return program::original<int(const char*)>("remove")(path);
}

ssize_t pread(int fd, void* data, size_t size, off_t offset) {
  const ssize_t got =
      program::original<ssize_t(int, void*, size_t, off_t)>("pread")(fd, data, size, offset);
  const std::string& part = program::file_faults().misread;
  if (got > 0 && !part.empty() && program::path_of(fd).find(part) != std::string::npos) {
    static_cast<std::byte*>(data)[got - 1] ^= std::byte{1};
  }
  return got;
}

dirent* readdir(DIR* folder) {
  for (;;) {
    dirent* entry = program::original<dirent*(DIR*)>("readdir")(folder);
    if (entry == nullptr) program::listing_is_stale = false;
    if (!program::listing_is_stale || !std::string(entry->d_name).ends_with(".json")) return entry;
  }
}
}
#pragma GCC visibility pop
// NOLINTEND(misc-definitions-in-headers, readability-inconsistent-declaration-parameter-name)
