// How ranks that share no memory run the protocols of shared memory: each has a copy of what the
// other writes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "base/ids.hpp"

namespace standfast::transport {

inline constexpr std::size_t kLine = 64;
inline constexpr std::size_t kApart = 2 * kLine;  // Cores fetch lines in pairs.

/// A number with one writer. Whoever reads a value sees what its writer wrote before.
class Mark {
 public:
  [[nodiscard]] std::uint64_t read() const { return __atomic_load_n(&value_, __ATOMIC_ACQUIRE); }
  void write(std::uint64_t value) { __atomic_store_n(&value_, value, __ATOMIC_RELEASE); }

 private:
  std::uint64_t value_;
};

/// Repeats a rank's writes in the copies that the other members of its group have: in order for
/// each pair of ranks, some time later, or never if the writer dies.
class Mirror {
 public:
  Mirror() = default;
  Mirror(const Mirror&) = delete;
  Mirror& operator=(const Mirror&) = delete;
  Mirror(Mirror&&) = delete;
  Mirror& operator=(Mirror&&) = delete;
  virtual ~Mirror() = default;

  /// Has `bytes` written at `place` in the copy of `reader`, or in all. This rank's own memory need
  /// not have them there.
  virtual void write(const std::byte* place, std::span<const std::byte> bytes,
                     std::optional<Rank> reader) = 0;
  /// For bytes that are in place.
  void wrote(std::span<const std::byte> bytes, std::optional<Rank> reader) {
    write(bytes.data(), bytes, reader);
  }

  /// As `write`, but it may go on reading the bytes until `reclaim`. They must not change until
  /// then, unless their readers are known to have them.
  virtual void lend(const std::byte* place, std::span<const std::byte> bytes,
                    std::optional<Rank> reader) {
    write(place, bytes, reader);
  }
  virtual void reclaim() {}

  /// Sends off what has been written. It is cheap if nothing has.
  virtual void flush() {}
  /// Puts in place what has arrived. False if there was nothing.
  virtual bool fetch() { return false; }
  /// The caller is about to sleep, so someone else must fetch, and ring its doorbell.
  virtual void hand_over() {}
};

}  // namespace standfast::transport
