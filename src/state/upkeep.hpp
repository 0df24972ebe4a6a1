#pragma once

#include <cstddef>
#include <optional>

#include "state/checkpoints.hpp"
#include "state/course.hpp"
#include "state/declaration.hpp"
#include "state/snapshots.hpp"

namespace standfast::state {

/// Keeps the copies that a rank may need later, each when it is due: its own state at every step,
/// and snapshots, comparisons and checkpoints at their boundaries. It belongs to the loop's thread.
class Upkeep {
 public:
  Upkeep(Course& course, const Declaration& declared, const wire::Routine& routine);

  /// Whether the state can be kept, on a host of `neighbours` ranks.
  Status check(std::size_t neighbours);
  /// Collective, on a first holder. Resumes from a checkpoint, if there is one, and says so.
  Result<bool> resume();

  /// This rank may die after the commit and before the boundary, so that is provided for now.
  Status before_commit();
  void after_commit();
  /// The course has moved on by a step.
  Status pass_boundary();
  /// The same for an interlude. `then` holds once it has committed.
  Status before_interlude_commit(Interludes then);
  Status pass_interlude(bool stopped_by_it);
  /// Collective, at a boundary: does what is due. A finding breaks the world.
  Status tend();
  /// Takes a snapshot at this boundary, unless it has, and waits for the buddy.
  Status park();

  /// Makes the state in memory the start of all that is kept. A vote must follow, and then
  /// `settle`. `snapshot` is the one that the state came from.
  Status start_over(std::optional<wire::Stamp> snapshot);
  /// For the vote that opens the loop or ends a repair.
  [[nodiscard]] bool checkpoint_overdue() const;
  void settle(bool overdue);

  [[nodiscard]] bool verified() const { return verified_; }
  [[nodiscard]] bool verifies() const { return declared_.verify_every != 0; }
  Snapshots& snapshots() { return snapshots_; }
  /// Only if the job has them.
  Checkpoints& checkpoints() { return checkpoints_.value(); }

 private:
  [[nodiscard]] bool in_snapshot_mode() const { return declared_.snapshot_every != 0; }
  Result<Portion> portion();
  Status take_snapshot();
  Status verify();

  Course& course_;
  const Declaration& declared_;
  Snapshots snapshots_;
  std::optional<Checkpoints> checkpoints_;

  Own at_vote_;
  bool warned_ = false;
  std::optional<wire::Stamp> taken_;  ///< The last snapshot.
  std::optional<wire::Stamp>
      sound_;       ///< The last that all ranks and their buddies are known to have.
  Status trouble_;  ///< With a snapshot. All learn of it at the next vote.

  // Of the present boundary:
  bool snapshot_due_ = false;
  bool checkpoint_due_ = false;
  bool verified_ = false;
};

}  // namespace standfast::state
