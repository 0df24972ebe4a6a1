#include "state/checkpoint/folder.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <new>

#include "base/limits.hpp"
#include "base/try.hpp"
#include "os/memory.hpp"

namespace standfast::state::checkpoint {
namespace {

// Data is summed in runs of this size, while it is in cache.
constexpr std::size_t kRunBytes = limits::kMiB;
constexpr mode_t kMode = 0666;  // The umask decides.

/// `kernels::checksum` of bytes that come in pieces.
class Sum {
 public:
  Sum() {
    if (!state_) throw std::bad_alloc();
    XXH3_64bits_reset(state_.get());
  }

  void add(std::span<const std::byte> piece) {
    XXH3_64bits_update(state_.get(), piece.data(), piece.size());
    bytes_ += piece.size();
  }
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }
  [[nodiscard]] Digest digest() const { return {bytes_, XXH3_64bits_digest(state_.get())}; }

 private:
  std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state_{XXH3_createState(),
                                                                  &XXH3_freeState};
  std::uint64_t bytes_ = 0;
};

Error cannot(std::string_view verb, std::string_view name) {
  const int cause = errno;
  return {ErrorKind::system,
          fmt::format("cannot {} {}: {}", verb, name, std::generic_category().message(cause))};
}

Error flaw(std::string_view name, std::string_view what) {
  return {ErrorKind::system, fmt::format("{} {}", name, what)};
}

os::Fd open_folder(const std::string& path) {
  return os::Fd(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

Status sync_folder(const os::Fd& folder) {
  // Some file systems have nothing to sync in a folder, and say so.
  if (folder.valid() && (::fsync(folder.get()) == 0 || errno == EINVAL)) return {};
  return cannot("sync", "the folder");
}

bool read_on(const os::Fd& file, std::span<std::byte> into, Sum& sum) {
  while (!into.empty()) {
    const std::span run = into.first(std::min(into.size(), kRunBytes));
    if (!os::read_at(file, sum.bytes(), run)) return false;
    sum.add(run);
    into = into.subspan(run.size());
  }
  return true;
}

}  // namespace

std::string Folder::path_of(std::string_view name) const {
  return fmt::format("{}/{}", path_, name);
}

std::error_code Folder::make() const {
  std::error_code problem;
  std::filesystem::create_directories(path_, problem);
  return problem;
}

Result<std::vector<std::string>> Folder::list() const {
  std::vector<std::string> found;
  std::error_code problem;
  for (std::filesystem::directory_iterator next(path_, problem), end; !problem && next != end;
       next.increment(problem)) {
    found.push_back(next->path().filename().string());
  }
  if (!problem) return found;
  return Error(ErrorKind::system, fmt::format("cannot list {}: {}", path_, problem.message()));
}

std::vector<std::string> Folder::names() const {
  Result<std::vector<std::string>> listed = list();
  return listed.ok() ? std::move(listed).value() : std::vector<std::string>();
}

bool Folder::has(std::string_view name) const { return ::access(path_of(name).c_str(), F_OK) == 0; }

bool Folder::is_link() const {
  std::error_code ignored;
  return std::filesystem::is_symlink(path_, ignored);
}

std::error_code Folder::claim(std::string_view name) const {
  const std::string path = path_of(name);
  const os::Fd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, kMode));
  return {file.valid() ? 0 : errno, std::generic_category()};
}

Result<Digest> Folder::write(std::string_view name,
                             std::span<const std::span<const std::byte>> pieces) const {
  const std::string path = path_of(name);
  const os::Fd file(
      ::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, kMode));
  if (!file.valid()) return cannot("create", name);
  Sum sum;
  for (std::span piece : pieces) {
    while (!piece.empty()) {
      const ssize_t written = ::write(file.get(), piece.data(), std::min(piece.size(), kRunBytes));
      if (written < 0 && errno == EINTR) continue;
      if (written <= 0) return cannot("write", name);
      sum.add(piece.first(written));
      piece = piece.subspan(written);
    }
  }
  if (::fsync(file.get()) != 0) return cannot("sync", name);
  return sum.digest();
}

Status Folder::rename(std::string_view from, std::string_view to) const {
  // Opened first, since the new name may be what another rank waits for to move this folder.
  const os::Fd folder = open_folder(path_);
  if (::rename(path_of(from).c_str(), path_of(to).c_str()) != 0) return cannot("rename", from);
  return sync_folder(folder);
}

Status Folder::sync() const { return sync_folder(open_folder(path_)); }

void Folder::remove(std::string_view name) const {
  static_cast<void>(std::remove(path_of(name).c_str()));
}

Result<Folder::Opened> Folder::open(std::string_view name, const Digest* expected) const {
  const std::string path = path_of(name);
  os::Fd file(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));  // A pipe must not block.
  if (!file.valid() && errno == ENOENT) return flaw(name, "is missing");
  // These say nothing against the file, so it must not be set aside as damaged.
  constexpr std::array kOurOwn{EACCES, EPERM, EMFILE, ENFILE, ENOMEM};
  if (!file.valid() && std::ranges::count(kOurOwn, errno) > 0)
    return Error(ErrorKind::invalid_argument, cannot("open", name).message());
  struct stat facts{};
  if (!file.valid() || ::fstat(file.get(), &facts) != 0) return cannot("open", name);
  if (!S_ISREG(facts.st_mode)) return flaw(name, "is not a file");
  const auto bytes = static_cast<std::uint64_t>(facts.st_size);
  if (expected != nullptr && bytes != expected->bytes) {
    return flaw(name, fmt::format("has {} bytes, not {}", bytes, expected->bytes));
  }
  return Opened{std::move(file), bytes};
}

Status Folder::measure(std::string_view name, const Digest& digest) const {
  SF_TRY(open(name, &digest));
  return {};
}

Status Folder::read(std::string_view name, const Digest& digest,
                    std::span<const std::span<std::byte>> tail) const {
  const Result<Opened> opened = open(name, &digest);
  SF_TRY(opened);
  std::uint64_t head = digest.bytes;
  for (const std::span piece : tail) {
    if (piece.size() > head) return flaw(name, "is too short for its arrays");
    head -= piece.size();
  }
  Sum sum;
  Bytes scratch(std::min<std::uint64_t>(head, kRunBytes));
  bool readable = true;
  while (readable && sum.bytes() < head) {
    const std::size_t run = std::min<std::uint64_t>(head - sum.bytes(), scratch.size());
    readable = read_on(opened.value().file, std::span(scratch).first(run), sum);
  }
  for (const std::span piece : tail) {
    readable = readable && read_on(opened.value().file, piece, sum);
  }
  if (!readable) return flaw(name, "cannot be read");
  if (sum.digest().checksum != digest.checksum) return flaw(name, "fails its checksum");
  return {};
}

Result<Bytes> Folder::slurp(std::string_view name) const {
  const Result<Opened> opened = open(name, nullptr);
  SF_TRY(opened);
  if (opened.value().bytes > kSmallFileBytes) return flaw(name, "is too large: the limit is 1 GiB");
  Bytes content(opened.value().bytes);
  if (!os::read_at(opened.value().file, 0, content)) return flaw(name, "cannot be read");
  return content;
}

}  // namespace standfast::state::checkpoint
