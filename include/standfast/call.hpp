// One collective call, as data.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "standfast/error.hpp"
#include "standfast/types.hpp"

namespace standfast {

enum class Collective : std::uint8_t {
  barrier,
  broadcast,
  allgather,
  allreduce,
  reduce,
  fan_in,
  fan_out,
  gather,
  scatter,
  alltoall,
  reduce_scatter,
  allgatherv,
  gatherv,
  scatterv,
  alltoallv,
  reduce_scatterv,
};

/// Cuts a buffer into one part for each rank, in elements. The call copies both tables.
struct Parts {
  std::span<const std::uint64_t> counts{};
  /// Where each part begins. If it is empty, the parts follow each other from the start.
  std::span<const std::uint64_t> offsets{};
};

/// Combines `count` elements: `left[i] = left[i] op right[i]`, where `left` is from lower ranks. It
/// runs on a thread of the library's own, on copies. An error or an exception aborts the group.
using Combine = std::function<Status(void* left, const void* right, std::size_t count)>;

/// One of Op, or a user's function.
struct Operator {
  Operator(Op builtin) : op(builtin) {}
  explicit Operator(Combine function)
      : op(Op::custom), combine(std::make_shared<const Combine>(std::move(function))) {}

  /// From `T function(T left, T right)`, which need be neither commutative nor associative.
  template <typename T, typename Function>
  static Operator of(Function function) {
    return Operator([function](void* left, const void* right, std::size_t count) {
      for (std::size_t i = 0; i < count; ++i) {
        T& result = static_cast<T*>(left)[i];
        result = function(result, static_cast<const T*>(right)[i]);
      }
      return Status();
    });
  }

  Op op;
  std::shared_ptr<const Combine> combine{};
};

/// What a replacement does on reaching a collective that its rank ran before the protected loop.
enum class Replay : std::uint8_t {
  restore,  ///< Its output gets the recorded result.
  /// For data that the repair restores anyway: as `restore` for the first 16 MiB of it, and past
  /// that nothing is recorded or written.
  best_effort,
  verify,  ///< As `restore`, but a broadcast's root must hold the recorded value already.
};

struct Options {
  /// Tells apart collectives of the same shape: all ranks must pass the same. At most 128 bytes.
  std::string_view label{};
  /// How long to wait for a living rank that is late. The default is the job's `--timeout`.
  std::optional<Seconds> timeout{};
  Replay replay = Replay::restore;
};

/// For bindings and others who choose the collective at run time. Collectives' methods fill it in.
struct Call {
  Collective kind = Collective::barrier;
  Input input{};  ///< Unused by a broadcast, which reads `output` on the root.
  Output output{};
  Op op = Op::sum;
  int root = 0;
  Options options{};
  /// If not empty, why this rank could not set the call up. It takes part all the same, and every
  /// rank fails with this cause.
  std::string_view refusal{};
  Parts input_parts{};                       ///< Of scatterv, alltoallv and reduce_scatterv.
  Parts output_parts{};                      ///< Of allgatherv, gatherv and alltoallv.
  std::shared_ptr<const Combine> combine{};  ///< With Op::custom.
};

}  // namespace standfast
