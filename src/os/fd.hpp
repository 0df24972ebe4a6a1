#pragma once

#include <string_view>
#include <utility>

#include "base/time.hpp"
#include "standfast/error.hpp"

namespace standfast::os {

/// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  Fd(const Fd&) = delete;
  Fd& operator=(const Fd&) = delete;
  ~Fd();

  [[nodiscard]] int get() const { return fd_; }
  [[nodiscard]] bool valid() const { return fd_ >= 0; }
  [[nodiscard]] Fd duplicate() const;

 private:
  int fd_ = -1;
};

struct Pipe {
  Fd reader;
  Fd writer;
};

Result<Pipe> make_pipe();

/// Writes all of it, waiting as long as that takes.
Status write_all(int fd, std::string_view text);

/// Writes a short line to standard error, unless its reader makes no room for it within a second.
void write_last_words(std::string_view line);

/// Whether `fd` can be read, or has ended, within `patience`.
bool await_readable(const Fd& fd, Duration patience);

/// Opens /dev/null as each standard stream that is closed, so that no other file gets its number.
void fill_standard_streams();

/// "cannot <action>: <what errno means>".
Error failure(std::string_view action);

}  // namespace standfast::os
