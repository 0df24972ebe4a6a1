#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "recovery/plan.hpp"

namespace standfast::recovery {

/// What the loop has declared of its state, and which copies of it may still be used.
class Reserves {
 public:
  explicit Reserves(std::size_t size) : size_(size) {}

  Status declare(const wire::Opened& opened);
  [[nodiscard]] std::vector<Shards> sets() const { return shards_of(opened_.sets, size_).value(); }
  [[nodiscard]] bool snapshots() const { return opened_.snapshots; }
  [[nodiscard]] bool checkpoints() const { return opened_.checkpoints; }

  /// Only a checkpoint will do from now on, and only one that earlier calls allow too.
  void recall(const wire::Recall& recall);
  [[nodiscard]] bool recalled() const { return recall_.has_value(); }
  /// The members have taken a snapshot out of turn, which serves until they go on.
  void note_parked(std::span<const Holding> members);
  [[nodiscard]] bool parked() const { return parked_.has_value(); }
  /// Their snapshot is dealt among ranks that are no longer the members.
  void note_resize() { parked_.reset(); }
  /// The last repair is complete on all ranks.
  void note_repaired() { recall_.reset(); }
  /// They have left its boundary.
  void note_going_on() { parked_.reset(); }

  /// Whether state could be had with no survivor.
  [[nodiscard]] bool outlive_ranks() const { return snapshots() || checkpoints() || parked(); }
  /// From memory or a snapshot.
  [[nodiscard]] std::optional<wire::Plan> plan_at_hand(std::span<const Holding> members) const;
  /// From those, or else from a checkpoint. `view` is the one that the plan is for.
  std::optional<wire::Plan> plan(std::span<const Holding> members, ViewId view);

  SF_FIELDS(size_, opened_, recall_, parked_, era_)

 private:
  std::size_t size_;
  wire::Opened opened_;
  std::optional<wire::Recall> recall_;  ///< Until all ranks have loaded the checkpoint.
  std::optional<wire::Stamp> parked_;
  ViewId era_{};  ///< Snapshots of earlier views are from before the job went back.
};

}  // namespace standfast::recovery
