#pragma once

#include <cstdint>
#include <future>
#include <optional>
#include <set>

#include "standfast/state.hpp"
#include "state/context.hpp"
#include "state/portion.hpp"

namespace standfast::state {

/// A rank's part in the checkpoints of one folder, which all hosts share. It belongs to the thread
/// that runs the loop. In what is collective, an error of one rank's own is the error of all, as an
/// invalid argument that names the culprits.
class Checkpoints {
 public:
  struct Loaded {
    Step step{};
    /// If the checkpoint was written without this rank, it has only what all ranks agree on.
    Own own;
    bool has_own = true;
  };

  /// The `team` may change between calls.
  Checkpoints(Context& context, const Team& team, wire::Routine routine);
  Checkpoints(const Checkpoints&) = delete;
  Checkpoints& operator=(const Checkpoints&) = delete;
  Checkpoints(Checkpoints&&) = delete;
  Checkpoints& operator=(Checkpoints&&) = delete;
  /// Waits for this rank's write.
  ~Checkpoints();

  /// Collective, once, and not on a replacement. Makes the folder, checks that all ranks see it and
  /// can write to it, and returns the highest view that anything in it has, or 0.
  Result<ViewId> open();

  /// Collective. Loads every set from the last checkpoint that will do and is whole, and warns of
  /// each damaged one that it passes over. `verified` admits only those that are. Nothing, if there
  /// is none that would do. An error if all that would are damaged, or if it does not fit the
  /// state. It releases the State. Those that it has passed over are set aside for good.
  Result<std::optional<Loaded>> load(State& state, std::optional<Step> latest, bool verified);

  /// Waits for this rank's earlier write, copies the portion, and writes it in the background. All
  /// members call it, with the same stamp, and it needs no collective: the checkpoint is put in
  /// place once all have written. A failure is a warning, and leaves the earlier ones whole.
  void save(wire::Stamp stamp, const Portion& portion, bool verified);
  /// Collective. Waits until what was saved is in place, or has failed.
  Status finish();

  /// The checkpoint that a new job would try first, by its name alone.
  [[nodiscard]] std::optional<wire::Stamp> last() const;

 private:
  void await_write();
  /// Collective. Seals or deletes the partial checkpoints up to `view`.
  Status settle(ViewId view, bool prune);

  Context& context_;
  const Team& team_;
  wire::Routine routine_;
  std::future<Status> writing_;
  wire::Stamp saved_{};
  std::uint64_t attempts_ = 0;  ///< At saving that stamp.
  std::set<wire::Stamp> damaged_;
};

/// For a Command to dump: writes the portion, and returns once it is synced.
Status dump_portion(const wire::Routine& routine, const wire::Command& command,
                    const Portion& portion);
/// For a Command to seal.
Status seal_dump(const wire::Routine& routine, const wire::Command& command);

}  // namespace standfast::state
