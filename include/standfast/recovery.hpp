// The faults that a program can report, what can be done about them, and its own part in that.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include "standfast/error.hpp"

namespace standfast {

enum class FaultKind : std::uint8_t {
  link,       ///< Communication failed, and all memory is good. The step runs again.
  memory,     ///< A memory error. If it hit protected state, that is mended from a good copy.
  corrupted,  ///< Bad data may have entered an update. All ranks load the last checkpoint.
  numerical,  ///< A NaN or a spike of the loss. All ranks load a checkpoint.
  process,    ///< A rank died, froze or raised an exception. The job finds these by itself.
};

/// The answers to a fault, in the order in which the built-in policy tries them.
enum class Strategy : std::uint8_t { retry, replace, shrink, restart, dump, exit };

inline constexpr std::array<std::string_view, 5> kFaultNames{"link", "memory", "corrupted",
                                                             "numerical", "process"};
inline constexpr std::array<std::string_view, 6> kStrategyNames{"retry",   "replace", "shrink",
                                                                "restart", "dump",    "exit"};

constexpr std::string_view name_of(FaultKind kind) {
  return kFaultNames.at(static_cast<std::size_t>(kind));
}
constexpr std::string_view name_of(Strategy strategy) {
  return kStrategyNames.at(static_cast<std::size_t>(strategy));
}

/// A program's part in each phase of a repair. Any may be empty. They run on the loop's thread,
/// between steps, and a phase is over on all ranks before the next begins. An error ends the job,
/// unless it follows from a further fault.
struct Phases {
  /// Ends the program's own work in the background. A replacement skips this phase and the next.
  std::function<Status()> stop{};
  /// Drops what the interrupted step left, and says whether protected state was hit. Without it,
  /// a memory fault counts as a hit.
  std::function<Result<bool>()> clean{};

  /// For state that the program moves itself, with the world's messages. They follow the transfer
  /// of the set's arrays, on one good holder and on the rank that lacks it. `peer` is a rank of the
  /// world as it is now. Such state is in no snapshot or checkpoint.
  std::function<Status(std::string_view set, int peer)> send{};
  std::function<Status(std::string_view set, int peer)> receive{};
  /// Before a checkpoint is loaded. With `rebuild`, this rank's memory was hit or corrupted, and it
  /// is to allocate its buffers anew.
  std::function<Status(bool rebuild)> load{};

  /// All state is as it was before `step`, which comes next.
  std::function<Status(std::uint64_t step)> rollback{};
};

/// The intervals are in steps, and 0 means never. All ranks give the same.
struct Protection {
  /// By default 1 if some state has no replica, and otherwise 0. Any other value than 0 is snapshot
  /// mode: all state may change at any point of a step, and after a fault all ranks go back to the
  /// last snapshot.
  std::optional<std::uint64_t> snapshot_every{};
  std::optional<std::uint64_t> checkpoint_every{};  ///< Overrules `--checkpoint-every`.
  std::optional<std::uint64_t> verify_every{};      ///< Overrules `--verify-every`.
  Phases phases{};
};

}  // namespace standfast
