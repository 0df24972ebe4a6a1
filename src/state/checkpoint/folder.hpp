#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "os/fd.hpp"
#include "standfast/types.hpp"

namespace standfast::state::checkpoint {

/// A larger file that is not one of arrays is neither written nor read.
inline constexpr std::size_t kSmallFileBytes = std::size_t{1} << 30U;

/// Of a whole file.
struct Digest {
  std::uint64_t bytes = 0;
  std::uint64_t checksum = 0;
};

/// A folder on disk, by its path. Errors name the file, and leave it to the caller to name this.
class Folder {
 public:
  explicit Folder(std::string path) : path_(std::move(path)) {}

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] Folder operator/(std::string_view name) const { return Folder(path_of(name)); }

  /// With its parents, unless it is there.
  [[nodiscard]] std::error_code make() const;
  /// Opening the folder also has a network file system look at it anew.
  [[nodiscard]] Result<std::vector<std::string>> list() const;
  /// The same, and none if that fails.
  [[nodiscard]] std::vector<std::string> names() const;
  [[nodiscard]] bool has(std::string_view name) const;
  [[nodiscard]] bool is_link() const;

  /// Makes an empty file. Of all who try, one succeeds.
  [[nodiscard]] std::error_code claim(std::string_view name) const;
  /// Writes the pieces in a row, and syncs the file.
  Result<Digest> write(std::string_view name,
                       std::span<const std::span<const std::byte>> pieces) const;
  /// Syncs the folder too.
  Status rename(std::string_view from, std::string_view to) const;
  Status sync() const;
  /// A file or an empty folder, if it can.
  void remove(std::string_view name) const;

  /// Checks that the file is there, and of this size.
  Status measure(std::string_view name, const Digest& digest) const;
  /// Reads and checks all of the file, and puts its last bytes into `tail`.
  Status read(std::string_view name, const Digest& digest,
              std::span<const std::span<std::byte>> tail = {}) const;
  /// A small file, unchecked.
  [[nodiscard]] Result<Bytes> slurp(std::string_view name) const;

 private:
  struct Opened {
    os::Fd file;
    std::uint64_t bytes = 0;
  };

  [[nodiscard]] std::string path_of(std::string_view name) const;
  [[nodiscard]] Result<Opened> open(std::string_view name, const Digest* expected) const;

  std::string path_;
};

}  // namespace standfast::state::checkpoint
