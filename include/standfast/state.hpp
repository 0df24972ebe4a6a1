// The state that a protected loop keeps safe.
#pragma once

#include <cstddef>
#include <span>
#include <type_traits>
#include <vector>

#include "standfast/error.hpp"
#include "standfast/export.hpp"
#include "standfast/types.hpp"

namespace standfast {

using Regions = std::vector<std::span<std::byte>>;

/// Replicated state as a holder offers it. The regions are sent from where they lie.
struct Replica {
  Bytes description;  ///< What a replacement needs to make room, and any small values.
  Regions regions;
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
  /// Takes back what `save_own` gave. Every rank does this last in a repair: it is the rollback.
  virtual Status load_own(std::span<const std::byte> saved) = 0;

  /// In a repair, on each rank that holds a good copy of the replicated state.
  virtual Replica lend() = 0;
  /// On a replacement: where the described regions are to be written.
  virtual Result<Regions> make_room(std::span<const std::byte> description) = 0;
  /// On a replacement, once those regions are filled and checked.
  virtual Status adopt() = 0;
};

/// State that lies at fixed addresses: spans, vectors that are never resized, and plain objects.
/// Every rank registers the same things in the same order.
class STANDFAST_API Memory final : public State {
 public:
  /// The same on all ranks, and changed only after a step's commit.
  template <typename T>
  Memory& replicated(T&& value) {
    replicated_.push_back(bytes_of(std::forward<T>(value)));
    return *this;
  }

  /// Different on each rank and small, and changed only before a step's commit.
  template <typename T>
  Memory& per_rank(T&& value) {
    own_.push_back(bytes_of(std::forward<T>(value)));
    return *this;
  }

  Bytes save_own() override;
  Status load_own(std::span<const std::byte> saved) override;
  Replica lend() override { return {{}, replicated_}; }
  Result<Regions> make_room(std::span<const std::byte> /*description*/) override {
    return replicated_;
  }
  Status adopt() override { return {}; }

 private:
  template <typename T>
  static std::span<std::byte> bytes_of(T&& value) {
    if constexpr (Elements<T>) {
      return std::as_writable_bytes(std::span(std::forward<T>(value)));
    } else {
      static_assert(
          std::is_lvalue_reference_v<T> && std::is_trivially_copyable_v<std::remove_reference_t<T>>,
          "state must outlive the loop and be copyable as bytes");
      return std::as_writable_bytes(std::span(&value, 1));
    }
  }

  Regions replicated_;
  Regions own_;
};

}  // namespace standfast
