#include "transport/tcp/key.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "base/check.hpp"
#include "base/spelling.hpp"
#include "base/try.hpp"
#include "os/fd.hpp"
#include "os/system.hpp"
#include "transport/tcp/credentials.hpp"

namespace standfast::transport::tcp {
namespace {

constexpr std::size_t kLongestText = 2 * kLongestKey;  // A key with what stands around it.

Error bad_key(const std::string& source, std::string_view flaw) {
  return {ErrorKind::invalid_argument, fmt::format("{} {}", source, flaw)};
}

/// A key in base64 may have several lines, whose ends must not depend on the editor.
std::string trim_lines(std::string_view text) {
  const auto is_text = [](char c) { return (c >= ' ' && c <= '~') || (c >= '\t' && c <= '\r'); };
  if (!std::ranges::all_of(text, is_text)) return std::string(trimmed(text));
  std::string lines;
  for (text = trimmed(text); !text.empty();) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    lines.append(lines.empty() ? "" : "\n").append(trimmed(line));
    text = trimmed(text.substr(line.size()));
  }
  return lines;
}

Result<std::string> clean(std::string_view typed, const std::string& source) {
  const bool whole = typed.size() <= kLongestText;
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  if (typed.starts_with(kMark)) typed.remove_prefix(kMark.size());
  std::string text = trim_lines(typed);
  if (!whole || text.size() > kLongestKey) {
    return bad_key(source, fmt::format("is too long for a key: over {} bytes", kLongestKey));
  }
  if (text.empty()) return bad_key(source, "is empty");
  if (text.size() < kShortestKey) {
    return bad_key(source, fmt::format("is too short: a key has at least {} characters, such as "
                                       "`openssl rand -hex 32` prints",
                                       kShortestKey));
  }
  return text;
}

/// Kubernetes lets a pod's group read a secret, which nobody may write.
bool is_private(mode_t mode) {
  const mode_t others = S_IROTH | S_IWOTH | S_IWGRP;
  return (mode & ((mode & S_IWUSR) == 0 ? others : others | S_IRGRP)) == 0;
}

Result<std::string> read_key(const std::string& path) {
  const std::string source = "the key file " + path;
  const std::string action = "read " + source;
  const os::Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat facts{};
  if (!file.valid() || ::fstat(file.get(), &facts) != 0) return os::failure(action);
  if (!S_ISREG(facts.st_mode)) return bad_key(source, "is not a regular file");
  if (!is_private(facts.st_mode)) {
    return bad_key(source, fmt::format("is open to other users (mode {:04o}): run `chmod 600 {}`",
                                       facts.st_mode & ALLPERMS, path));
  }
  std::string text(kLongestText + 1, '\0');
  const ssize_t size = ::read(file.get(), text.data(), text.size());
  if (size < 0) return os::failure(action);
  text.resize(static_cast<std::size_t>(size));
  return clean(text, source);
}

Result<std::string> default_folder() {
  if (const auto config = os::variable("XDG_CONFIG_HOME"); config && config->starts_with('/')) {
    return *config + "/standfast";
  }
  if (const auto home = os::variable("HOME")) return *home + "/.config/standfast";
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> room{};
  ::getpwuid_r(::getuid(), &entry, room.data(), room.size(), &found);
  if (found != nullptr) return std::string(found->pw_dir) + "/.config/standfast";
  return Error(ErrorKind::invalid_argument,
               "there is no home folder for the job's key: set STANDFAST_KEY or pass --key-file");
}

/// The key gets its name only once it is whole, and the first to get the name keeps it.
Status make_key(const std::string& path) {
  const std::string folder = path.substr(0, path.rfind('/'));
  const std::string action = fmt::format(
      "make the key file {} (set STANDFAST_KEY or pass --key-file to do without)", path);
  for (std::size_t end = 0; end != std::string::npos;) {
    end = folder.find('/', end + 1);
    const std::string part = folder.substr(0, end);
    if (::access(part.c_str(), F_OK) != 0 && ::mkdir(part.c_str(), S_IRWXU) != 0 &&
        errno != EEXIST) {
      return os::failure(action);
    }
  }
  const std::string draft = path + "." + os::random_name();
  const os::Fd file(
      ::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!file.valid()) return os::failure(action);
  // NFS has only the first way of naming it, and a file system without links only the second.
  const bool made =
      os::write_all(file.get(), make_secret() + "\n").ok() && ::fsync(file.get()) == 0 &&
      (::link(draft.c_str(), path.c_str()) == 0 || errno == EEXIST ||
       ::renameat2(AT_FDCWD, draft.c_str(), AT_FDCWD, path.c_str(), RENAME_NOREPLACE) == 0 ||
       errno == EEXIST);
  Status outcome = made ? Status() : os::failure(action);
  ::unlink(draft.c_str());
  return outcome;
}

}  // namespace

Result<std::string> find_key(const std::string& key_file) {
  if (!key_file.empty()) return read_key(key_file);
  // An empty one is a secret that failed to arrive, and must not pass for none.
  if (const char* key = std::getenv("STANDFAST_KEY")) return clean(key, "STANDFAST_KEY");
  const Result<std::string> path = default_key_file();
  SF_TRY(path);
  if (::access(path.value().c_str(), F_OK) != 0) SF_TRY(make_key(path.value()));
  return read_key(path.value());
}

Result<std::string> default_key_file() {
  const Result<std::string> folder = default_folder();
  SF_TRY(folder);
  return folder.value() + "/key";
}

std::string random_bytes(std::size_t count) {
  std::string bytes(count, '\0');
  SF_CHECK(::getentropy(bytes.data(), bytes.size()) == 0);
  return bytes;
}

}  // namespace standfast::transport::tcp
