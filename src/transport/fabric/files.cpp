#include "transport/fabric/files.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <csignal>
#include <filesystem>

#include "os/system.hpp"

namespace standfast::transport::fabric {
namespace {

/// Containers may share /dev/shm and not their process numbers.
std::string prefix() {
  struct stat space{};
  ::stat("/proc/self/ns/pid", &space);
  return fmt::format("standfast-{:x}-", space.st_ino);
}

}  // namespace

std::string make_file_name() {
  return fmt::format("{}{}-{}", prefix(), ::getpid(), os::random_name());
}

std::optional<int> maker_of(std::string_view name) {
  const std::string start = prefix();
  if (!name.starts_with(start)) return std::nullopt;
  int pid = 0;
  std::from_chars(name.data() + start.size(), name.data() + name.size(), pid);
  return pid > 0 ? std::optional(pid) : std::nullopt;
}

void remove_leftovers() {
  std::error_code problem;
  for (std::filesystem::directory_iterator file("/dev/shm", problem), end; file != end;
       file.increment(problem)) {
    const std::optional<int> maker = maker_of(file->path().filename().native());
    if (maker && ::kill(*maker, 0) != 0 && errno == ESRCH) ::unlink(file->path().c_str());
  }
}

}  // namespace standfast::transport::fabric
