#include "scratch.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "base/check.hpp"
#include "os/fd.hpp"

namespace standfast::fuzz {
namespace {

struct Temporary {
  Temporary() { SF_CHECK(::mkdtemp(path.data()) != nullptr); }
  ~Temporary() { std::filesystem::remove_all(path); }

  std::string path = std::filesystem::temp_directory_path() / "standfast-fuzz-XXXXXX";
};

}  // namespace

const std::string& scratch() {
  static const Temporary only_folder;
  return only_folder.path;
}

std::string put_file(std::string_view name, std::string_view content) {
  std::string path = scratch() + "/" + std::string(name);
  if (::access(path.c_str(), F_OK) != 0)
    std::filesystem::create_directories(std::filesystem::path(path).parent_path());
  // Not O_TRUNC, after which ext4 writes a file to disk when it is closed.
  const os::Fd file(::open(path.c_str(), O_WRONLY | O_CREAT, S_IRUSR | S_IWUSR));
  os::write_all(file.get(), content).value();
  SF_CHECK(::ftruncate(file.get(), std::ssize(content)) == 0);
  return path;
}

}  // namespace standfast::fuzz
