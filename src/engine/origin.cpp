#include "engine/origin.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"

namespace standfast::engine {
namespace {

using transport::Frame;
using transport::Lane;

constexpr int kFramesAtATime = 16;
/// The weight of the replies that a target may have to keep. Past it, the origin waits.
constexpr std::size_t kReplyBytes = Lane::kRingBytes;

Frame::Kind frame_kind(wire::Kind kind) {
  return static_cast<Frame::Kind>(number(Frame::Kind::put) + number(kind) -
                                  number(wire::Kind::put));
}

Frame frame_for(const Request& request, std::size_t payload) {
  return {.kind = frame_kind(request.kind),
          .slot = number(request.op),
          .payload = static_cast<std::uint32_t>(payload),
          .tag = request.window,
          .bytes = request.start + request.moved};
}

void mark_last(Frame& frame, std::optional<std::uint64_t> immediate) {
  frame.slot |= Frame::kLast;
  if (immediate) frame.slot |= Frame::kNotice;
  frame.id = immediate.value_or(0);
}

}  // namespace

bool Origin::put_now(std::uint64_t window, std::uint64_t start, std::span<const std::byte> data,
                     std::optional<std::uint64_t> immediate) {
  Frame frame{Frame::Kind::put, 0, static_cast<std::uint32_t>(data.size()), window, start};
  mark_last(frame, immediate);
  if (!queued_.empty() || lost_ || refused_.contains(window) || !lane_.write(frame, data))
    return false;
  position_ = lane_.position();
  lane_.ring();
  return true;
}

bool Origin::poll() {
  bool moved = false;
  for (int frames = 0; frames < kFramesAtATime && !queued_.empty() && advance(*queued_.front());
       ++frames)
    moved = true;
  if (moved) lane_.ring();
  return (!landings_.empty() && settle()) || moved;
}

bool Origin::advance(Request& request) {
  if (request.kind == wire::Kind::flush) {
    queued_.pop_front();
    landings_.push_back({position_, request.window, nullptr, &request});
  } else if (lost_) {
    fail(request, *lost_);
  } else if (refused_.contains(request.window)) {
    fail(request, closed_);
  } else {
    return wire::is_write(request.kind) ? write(request) : fetch(request);
  }
  return true;
}

bool Origin::write(Request& request) {
  const std::size_t left = request.input.size() - request.moved;
  const auto piece = request.input.subspan(request.moved, std::min(Lane::kLargestPayload, left));
  Frame frame = frame_for(request, piece.size());
  const bool last = piece.size() == left;
  if (last) mark_last(frame, request.immediate);
  if (!lane_.write(frame, piece)) return false;
  position_ = lane_.position();
  request.moved += piece.size();
  if (!last) return true;
  if (request.ties && request.ties->remote)
    landings_.push_back({position_, request.window, request.ties->remote, nullptr});
  queued_.pop_front();
  finish_(request, std::nullopt);
  return true;
}

bool Origin::fetch(Request& request) {
  const std::size_t left = request.output.size() - request.moved;
  const auto piece = request.output.subspan(request.moved, std::min(Lane::kLargestPayload, left));
  Frame frame = frame_for(request, request.input.size());
  frame.id = piece.size();
  if (fetching_ + weight_of(piece.size()) > kReplyBytes || !lane_.write(frame, request.input))
    return false;
  position_ = lane_.position();
  fetching_ += weight_of(piece.size());
  request.moved += piece.size();
  fetches_.push_back({&request, piece, position_, piece.size() == left});
  if (piece.size() == left) queued_.pop_front();
  return true;
}

void Origin::take(const Frame& frame, transport::Inlet& from) {
  if (frame.kind == Frame::Kind::refusal) refused_.emplace(frame.tag, frame.bytes);
  if (frame.kind == Frame::Kind::refusal || fetches_.empty()) {
    from.pop(frame, {});
    return;
  }
  const Fetch first = fetches_.front();
  fetches_.pop_front();
  fetching_ -= weight_of(first.into.size());
  from.pop(frame, first.request != nullptr ? first.into : std::span<std::byte>());
  if (first.request == nullptr) return;
  if (frame.payload != first.into.size() || (frame.slot & Frame::kRefused) != 0) {
    fail(*first.request, closed_);
  } else if (first.last) {
    finish_(*first.request, std::nullopt);
  }
}

bool Origin::settle() {
  // In this order: the target announces a refusal before it goes past that write.
  std::uint64_t applied = lane_.applied();
  if (lane_.refusals() > refused_.size()) applied = 0;
  if (!fetches_.empty()) applied = std::min(applied, fetches_.front().position - 1);

  bool any = false;
  for (; !landings_.empty() && (lost_ || landings_.front().position <= applied); any = true) {
    const Landing landing = std::move(landings_.front());
    landings_.pop_front();
    std::optional<wire::Failure> failure;
    if (const auto refusal = refused_.find(landing.window);
        refusal != refused_.end() && refusal->second <= landing.position) {
      failure = closed_;
    } else if (landing.position > applied && (landing.window != 0 || !loss_known_)) {
      failure = lost_;
      loss_known_ = loss_known_ || (landing.flush != nullptr && landing.window != 0);
    }
    if (landing.flush != nullptr) finish_(*landing.flush, failure);
    if (!landing.counter) continue;
    landing.counter->count(
        failure ? blame(failure->kind, "a write did not land: " + failure->text, failure->culprits)
                : Status());
  }
  return any;
}

bool Origin::has_begun(const Request& request) const {
  return request.kind != wire::Kind::flush &&
         (request.moved > 0 || std::ranges::find(queued_, &request) == queued_.end());
}

void Origin::abandon(const Request& request) {
  if (const auto found = std::ranges::find(queued_, &request); found != queued_.end())
    queued_.erase(found);
  for (Fetch& each : fetches_) {
    if (each.request == &request) each.request = nullptr;
  }
  if (request.kind == wire::Kind::flush)
    std::erase_if(landings_, [&](const Landing& each) { return each.flush == &request; });
}

void Origin::fail(Request& request, const wire::Failure& cause) {
  abandon(request);
  finish_(request, cause);
}

void Origin::lose(const wire::Failure& cause) {
  if (!lost_) lost_ = cause;
  for (const Fetch& each : fetches_) {
    if (each.request != nullptr) fail(*each.request, cause);
  }
  while (busy()) poll();
}

}  // namespace standfast::engine
