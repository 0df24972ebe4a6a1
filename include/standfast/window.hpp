// One-sided operations on memory that the members of a group have opened to each other.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "standfast/counter.hpp"
#include "standfast/error.hpp"
#include "standfast/export.hpp"
#include "standfast/work.hpp"

namespace standfast {

namespace rank {
class Opening;
}
class Group;

/// The most that `inject` takes.
inline constexpr std::size_t kInjectBytes = std::size_t{16} * 1024;

struct WriteOptions {
  /// The target gets a Notice with it, once the write has landed.
  std::optional<std::uint64_t> immediate{};
  std::optional<Seconds> timeout{};
};

/// Tells a window's owner of a write with immediate data.
struct Notice {
  int source = 0;  ///< Its rank in the group.
  std::uint64_t immediate = 0;

  bool operator==(const Notice&) const = default;
};

/// One operation on a window, as data. Window's methods fill it in.
struct Access {
  enum class Kind : std::uint8_t { put, accumulate, get, fetch_add, compare_swap, flush };

  Kind kind = Kind::put;
  /// One element for fetch_add. Two for compare_swap: the expected, then the desired.
  Input input{};
  Output output{};  ///< One element for those two, which gets the old value.
  int rank = 0;
  std::size_t offset = 0;
  Op op = Op::sum;  ///< Of an accumulate.
  WriteOptions options{};
};

/// The target takes no part. Operations from one context to one rank take effect in the order of
/// their calls, and all but puts and gets are atomic for each element. Offsets are in elements.
/// Buffers have the window's type, unless that is plain bytes. Copies are the same window, and any
/// thread may call.
class STANDFAST_API Window {
 public:
  /// The elements that a member has opened. 0 for any other rank.
  [[nodiscard]] std::size_t size(int rank) const;

  /// Returns when `data` is free, which may be before it has landed.
  Status put(Input data, int to, std::size_t offset = 0, const WriteOptions& options = {}) const {
    return run({Access::Kind::put, data, {}, to, offset, Op::sum, options});
  }
  Work start_put(Input data, int to, std::size_t offset = 0,
                 const WriteOptions& options = {}) const {
    return start({Access::Kind::put, data, {}, to, offset, Op::sum, options});
  }
  /// A put of at most kInjectBytes.
  Status inject(Input data, int to, std::size_t offset = 0, const WriteOptions& options = {}) const;

  /// As `put`, with `element = element op data`.
  Status accumulate(Input data, int to, std::size_t offset = 0, Op op = Op::sum,
                    const WriteOptions& options = {}) const {
    return run({Access::Kind::accumulate, data, {}, to, offset, op, options});
  }
  Work start_accumulate(Input data, int to, std::size_t offset = 0, Op op = Op::sum,
                        const WriteOptions& options = {}) const {
    return start({Access::Kind::accumulate, data, {}, to, offset, op, options});
  }

  Status get(Output data, int from, std::size_t offset = 0,
             std::optional<Seconds> timeout = {}) const {
    return run({Access::Kind::get, {}, data, from, offset, Op::sum, {{}, timeout}});
  }
  Work start_get(Output data, int from, std::size_t offset = 0,
                 std::optional<Seconds> timeout = {}) const {
    return start({Access::Kind::get, {}, data, from, offset, Op::sum, {{}, timeout}});
  }

  /// Returns the old value.
  template <typename T>
  Result<T> fetch_add(T value, int rank, std::size_t offset = 0,
                      std::optional<Seconds> timeout = {}) const {
    return fetch(Access::Kind::fetch_add, std::array{value}, rank, offset, timeout);
  }
  /// Stores `desired` if the element has the bits of `expected`. Returns the old value.
  template <typename T>
  Result<T> compare_swap(T expected, T desired, int rank, std::size_t offset = 0,
                         std::optional<Seconds> timeout = {}) const {
    return fetch(Access::Kind::compare_swap, std::array{expected, desired}, rank, offset, timeout);
  }

  /// Waits until all that has begun in this context, for one rank or for all, has landed and has
  /// been counted there.
  Status flush(std::optional<int> rank = {}, std::optional<Seconds> timeout = {}) const;

  Status run(const Access& access) const;
  Work start(const Access& access) const;

  /// Waits for the oldest notice of this rank's, and takes it. It ends like Counter::wait.
  Result<Notice> notice(std::optional<Seconds> timeout = {}) const;
  /// The same without waiting.
  Result<std::optional<Notice>> try_notice() const;

  /// A copy that uses the context, the counters and the trigger of `endpoint`, which is the
  /// window's group or was made from it by `context`, `endpoint` or `when`.
  [[nodiscard]] Window through(const Group& endpoint) const;
  /// As Group's, for this copy's context.
  [[nodiscard]] Window endpoint(const Counters& counters) const;
  [[nodiscard]] Window when(const Counter& counter, std::uint64_t threshold) const;

  /// Collective. It waits until all members' writes have landed. Even if it fails, the memory is
  /// never touched again. Closing it again does nothing.
  Status close(const Options& options = {}) const;
  /// Closes this rank's part at once, as the end of its last copy does. Later accesses to it fail:
  /// for a write, that shows in `flush` and on the remote counter.
  void withdraw() const;

 private:
  friend class Group;
  friend class Wakeup;
  Window(std::shared_ptr<rank::Opening> opening, std::shared_ptr<rank::Membership> context,
         std::shared_ptr<const engine::Ties> ties)
      : opening_(std::move(opening)), context_(std::move(context)), ties_(std::move(ties)) {}

  template <typename T, std::size_t kOperands>
  Result<T> fetch(Access::Kind kind, const std::array<T, kOperands>& operands, int rank,
                  std::size_t offset, std::optional<Seconds> timeout) const {
    T old{};
    const Status status =
        run({kind, operands, std::span(&old, 1), rank, offset, Op::sum, {{}, timeout}});
    if (!status.ok()) return status.error();
    return old;
  }

  std::shared_ptr<rank::Opening> opening_;
  std::shared_ptr<rank::Membership> context_;
  std::shared_ptr<const engine::Ties> ties_;
};

}  // namespace standfast
