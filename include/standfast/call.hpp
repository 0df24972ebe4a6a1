// One collective call, as data.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "standfast/types.hpp"

namespace standfast {

enum class Collective : std::uint8_t { barrier, broadcast, allgather, allreduce };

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

/// For bindings and others who choose the collective at run time. Group's named methods fill it in.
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
};

}  // namespace standfast
