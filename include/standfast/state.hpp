// The state that a protected loop keeps safe.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "standfast/error.hpp"
#include "standfast/export.hpp"
#include "standfast/types.hpp"

namespace standfast {

/// A set of state, and which ranks hold the same shard of it. By default all hold all of it.
struct Replicas {
  std::string name = "replicated";
  int count = 0;  ///< Copies of each shard. With 1, each rank has its own. 0 is the world's size.
  int shift = 0;  ///< How far apart a shard's holders are. 0 is the world's size over `count`.
  std::vector<std::vector<int>> holders{};  ///< Of each shard, in place of those two.
};

/// Dense memory, as a checkpoint names it.
struct Array {
  std::string name;  ///< No other of its set has it.
  DataType type = DataType::byte;
  std::vector<std::uint64_t> shape;
  std::span<std::byte> bytes;
};

/// A rank's shard of one set. The arrays are read where they lie.
struct Replica {
  Bytes description;  ///< What another holder needs to make room, and any small values.
  std::vector<Array> arrays;
};

/// How the loop reaches a program's state. It calls these on the thread that runs the loop, and
/// lets their exceptions pass. Programs whose state is fixed memory use Memory instead.
class STANDFAST_API State {
 public:
  State() = default;
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  State(State&&) = delete;
  State& operator=(State&&) = delete;
  virtual ~State() = default;

  /// This rank's own small state (at most 64 MiB), at each step boundary and before each vote.
  /// Equal state must give equal bytes.
  virtual Bytes save_own() = 0;
  /// Takes back what `save_own` gave. Every rank does this last in a repair.
  virtual Status load_own(std::span<const std::byte> saved) = 0;

  /// The same on all ranks. Below, `set` is an index into them.
  virtual std::vector<Replicas> sets() { return {Replicas{}}; }
  /// Holders of one shard give the same description, and the same arrays in the same order.
  virtual Replica lend(std::size_t set) = 0;
  /// Where the described arrays are to be written. If their names, types or shapes are not those
  /// that were lent, nothing is written, and the error names the array.
  virtual Result<std::vector<Array>> make_room(std::size_t set,
                                               std::span<const std::byte> description) = 0;
  /// Once those arrays are filled and checked.
  virtual Status adopt(std::size_t set) = 0;
  /// The arrays of all sets must stay valid until this is called.
  virtual void release() {}

  /// For `standfast drill`, which compares them and names the one that differs: all that is in
  /// `save_own` and the descriptions, piece by piece. If there are none, it compares those whole.
  virtual std::vector<std::pair<std::string, Bytes>> pieces() { return {}; }
};

/// State that lies at fixed addresses: spans, vectors that are never resized, and plain objects.
/// Every rank registers the same things in the same order. A `name` is for checkpoints.
class STANDFAST_API Memory final : public State {
 public:
  /// The same on all holders, and, outside snapshot mode, changed only after a step's commit.
  template <typename T>
  Memory& replicated(T&& value, std::string name = {}, const Replicas& set = {}) {
    return add(set, std::move(name), buffer_of(std::forward<T>(value)));
  }

  /// Different on each rank, and of any size.
  template <typename T>
  Memory& sharded(T&& value, std::string name = {}) {
    return replicated(std::forward<T>(value), std::move(name), {.name = "sharded", .count = 1});
  }

  /// Different on each rank and small, and, outside snapshot mode, changed only before a step's
  /// commit.
  template <typename T>
  Memory& per_rank(T&& value) {
    const Output buffer = buffer_of(std::forward<T>(value));
    own_.emplace_back(static_cast<std::byte*>(buffer.data), buffer.bytes());
    return *this;
  }

  /// A set with no arrays yet, such as one that the program's Phases move.
  Memory& declare(const Replicas& set);
  /// Forgets all, so that buffers that were allocated anew can be registered as before.
  Memory& clear();

  Bytes save_own() override;
  Status load_own(std::span<const std::byte> saved) override;
  std::vector<Replicas> sets() override { return sets_; }
  Replica lend(std::size_t set) override { return {{}, arrays_.at(set)}; }
  Result<std::vector<Array>> make_room(std::size_t set,
                                       std::span<const std::byte> /*description*/) override {
    return arrays_.at(set);
  }
  Status adopt(std::size_t /*set*/) override { return {}; }

 private:
  template <typename T>
  static Output buffer_of(T&& value) {
    if constexpr (Elements<T>) {
      return {std::forward<T>(value)};
    } else {
      static_assert(
          std::is_lvalue_reference_v<T> && std::is_trivially_copyable_v<std::remove_reference_t<T>>,
          "state must outlive the loop and be copyable as bytes");
      return {std::span(&value, 1)};
    }
  }

  std::vector<Array>& arrays_of(const Replicas& set);
  Memory& add(const Replicas& set, std::string name, Output buffer);

  std::vector<Replicas> sets_;
  std::vector<std::vector<Array>> arrays_;  ///< By set.
  std::vector<std::span<std::byte>> own_;
};

}  // namespace standfast
