#include "recovery/reserves.hpp"

#include <algorithm>

#include "base/try.hpp"

namespace standfast::recovery {

Status Reserves::declare(const wire::Opened& opened) {
  SF_TRY(shards_of(opened.sets, size_));
  opened_ = opened;
  return {};
}

void Reserves::recall(const wire::Recall& recall) {
  wire::Recall both = recall_.value_or(recall);
  if (recall.latest) both.latest = std::min(both.latest.value_or(*recall.latest), *recall.latest);
  both.untainted = both.untainted || recall.untainted;
  recall_ = both;
}

void Reserves::note_parked(std::span<const Holding> members) {
  if (const auto found = plan_from_snapshot(members, {era_})) parked_ = found->stamp;
}

std::optional<wire::Plan> Reserves::plan_at_hand(std::span<const Holding> members) const {
  if (recall_) return std::nullopt;
  // In snapshot mode a rank's memory may be torn at any moment, so it is never a good copy.
  if (snapshots()) return plan_from_snapshot(members, {era_});
  std::optional<wire::Plan> found = plan_from_memory(sets(), members);
  return found || !parked_ ? found : plan_from_snapshot(members, *parked_);
}

std::optional<wire::Plan> Reserves::plan(std::span<const Holding> members, ViewId view) {
  std::optional<wire::Plan> found = plan_at_hand(members);
  if (found || !checkpoints()) return found;
  era_ = view;
  parked_.reset();
  recall_ = recall_.value_or(wire::Recall{});
  return wire::Plan{.origin = wire::Origin::checkpoint, .recall = *recall_};
}

}  // namespace standfast::recovery
