#include "engine/porter.hpp"

#include <fmt/core.h>

namespace standfast::engine {

void Porter::submit(Request& request, const wire::Failure* lost) {
  const Rank to = request.peer.value();
  auto origin = origins_.find(to);
  if (origin == origins_.end()) {
    if (request.kind == wire::Kind::flush || lost != nullptr) {
      finish_(request, request.kind == wire::Kind::flush ? std::nullopt : std::optional(*lost));
      return;
    }
    const Result<transport::Outlet*> lane = outlets_.to(to);
    if (!lane.ok()) {
      finish_(request, wire::to_failure(lane.error()));
      return;
    }
    const Rank owner = scope_.world_rank(to);
    const wire::Failure closed{ErrorKind::invalid_argument,
                               fmt::format("rank {} has closed the window", number(owner)),
                               {owner}};
    origin = origins_.try_emplace(to, *lane.value(), finish_, closed).first;
  }
  origin->second.add(request);
  origin->second.poll();
}

bool Porter::withdraw(const Request& request, bool insist) {
  Origin& origin = origins_.at(request.peer.value());
  if (!insist && origin.has_begun(request)) return false;
  origin.abandon(request);
  return true;
}

std::vector<Rank> Porter::targets() const {
  std::vector<Rank> ranks;
  ranks.reserve(origins_.size());
  for (const auto& [rank, origin] : origins_) ranks.push_back(rank);
  return ranks;
}

bool Porter::poll() {
  bool moved = false;
  for (auto& [rank, origin] : origins_) moved = (origin.busy() && origin.poll()) || moved;
  for (auto& [rank, target] : targets_) moved = target.poll() || moved;
  return moved;
}

bool Porter::take(Rank from, const transport::Frame& frame, transport::Inlet& lane, bool final) {
  if (frame.is_request()) {
    Target& target = targets_.try_emplace(from, from, outlets_, windows_, scratch_).first->second;
    return target.serve(frame, lane, final);
  }
  if (const auto origin = origins_.find(from); origin != origins_.end()) {
    origin->second.take(frame, lane);
  } else {
    lane.pop(frame, {});
  }
  return true;
}

void Porter::lose(Rank rank, const wire::Failure& cause) {
  if (const auto origin = origins_.find(rank); origin != origins_.end()) origin->second.lose(cause);
  targets_.erase(rank);
}

}  // namespace standfast::engine
