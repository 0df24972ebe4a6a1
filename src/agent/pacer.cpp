#include "agent/pacer.hpp"

#include <algorithm>
#include <array>

#include "base/limits.hpp"

namespace standfast::agent {
namespace {

constexpr std::size_t kSliceBytes = 64 * limits::kKiB;
// Twice what a switchboard takes in before it acknowledges, so that the link does not run dry.
constexpr std::size_t kWindowBytes = 512 * limits::kKiB;
constexpr std::size_t kTurnBytes = 2 * limits::kMiB;
constexpr std::size_t kLeastCost = 4 * limits::kKiB;  // Small messages take time too.
constexpr std::byte kMore{0};
constexpr std::byte kLast{1};

}  // namespace

void Pacer::queue(HostId to, Topic topic, Maker maker) {
  lanes_[{to, topic}].waiting.push_back(std::move(maker));
}

bool Pacer::pump() {
  std::size_t cost = 0;
  auto lane = lanes_.upper_bound(served_);
  for (std::size_t full = 0; full < lanes_.size() && cost < kTurnBytes;) {
    if (lane == lanes_.end()) lane = lanes_.begin();
    if (wire_.backlog(lane->first.first) >= kWindowBytes) {
      ++full;
      ++lane;
      continue;
    }
    full = 0;
    served_ = lane->first;
    cost += std::max(kLeastCost, send_slice(lane->first, lane->second));
    const bool done = lane->second.sent == 0 && lane->second.waiting.empty();
    lane = done ? lanes_.erase(lane) : std::next(lane);
  }
  return cost > 0;
}

std::size_t Pacer::send_slice(Key key, Lane& lane) const {
  std::size_t made = 0;
  if (lane.sent == 0) {
    lane.message = lane.waiting.front()();
    lane.waiting.pop_front();
    made = lane.message.size();
  }
  const auto rest = std::span(lane.message).subspan(lane.sent);
  const auto slice = rest.first(std::min(rest.size(), kSliceBytes));
  const bool last = slice.size() == rest.size();
  const std::array head{static_cast<std::byte>(key.second), last ? kLast : kMore};
  wire_.send(key.first, head, slice);
  lane.sent = last ? 0 : lane.sent + slice.size();
  return made + slice.size();
}

std::optional<Bytes> Pacer::receive(HostId from, Topic topic, std::span<const std::byte> slice) {
  if (slice.empty()) return std::nullopt;
  Bytes& message = arriving_[{from, topic}];
  message.insert(message.end(), slice.begin() + 1, slice.end());
  if (slice.front() == kMore) return std::nullopt;
  return std::exchange(message, {});
}

void Pacer::drop(HostId host) {
  const auto is_its = [&](const auto& entry) { return entry.first.first == host; };
  std::erase_if(lanes_, is_its);
  std::erase_if(arriving_, is_its);
}

}  // namespace standfast::agent
