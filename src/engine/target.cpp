#include "engine/target.hpp"

#include <algorithm>
#include <array>

#include "base/bytes.hpp"
#include "kernels/reduce.hpp"

namespace standfast::engine {
namespace {

using transport::Frame;
using transport::Inlet;
using transport::Lane;

/// Of the lane. So much is served before the window is let go and the origin is told.
constexpr std::uint64_t kBytesAtATime = Lane::kRingBytes / 8;

bool is_write(const Frame& frame) {
  return frame.kind == Frame::Kind::put || frame.kind == Frame::Kind::accumulate;
}

Op op_of(const Frame& frame) { return static_cast<Op>(frame.slot & Frame::kOp); }

/// Whether a request's payload and operator go with the `bytes` that it names.
bool is_sound(const Frame& frame, std::size_t bytes, DataType type) {
  if (bytes > Lane::kLargestPayload) return false;
  if (frame.kind == Frame::Kind::put || frame.kind == Frame::Kind::get) return true;
  if (frame.kind == Frame::Kind::compare_swap) return frame.payload == 2 * bytes;
  return frame.payload == bytes && kernels::can_reduce(type, op_of(frame));
}

void change(std::span<std::byte> elements, std::span<const std::byte> operands, const Frame& frame,
            DataType type) {
  if (frame.kind != Frame::Kind::compare_swap) {
    const std::array<const std::byte*, 2> inputs{elements.data(), operands.data()};
    const std::size_t count = elements.size() / kernels::element_bytes(type, op_of(frame));
    kernels::reduce({type, op_of(frame), inputs, count, elements.data()});
  } else if (std::ranges::equal(elements, operands.first(elements.size()))) {
    copy_bytes(operands.last(elements.size()), elements.data());
  }
}

}  // namespace

bool Target::serve(const Frame& frame, Inlet& lane, bool final) {
  if (!window_ || key_ != frame.tag) window_ = windows_.find(key_ = frame.tag);
  const std::uint64_t begin = lane.position();
  if (window_) {
    Exposure::Visit visit(*window_);
    for (std::optional<Frame> next = frame;
         next && next->is_request() && next->tag == key_ && lane.position() - begin < kBytesAtATime;
         next = lane.peek()) {
      if ((next->slot & Frame::kNotice) != 0 && !final && !window_->closed() &&
          !visit.takes_notices())
        break;
      apply(*next, lane, visit);
    }
  } else {
    refuse(frame, lane);
  }
  if (lane.position() == begin) return false;
  lane.acknowledge(refused_.size());  // Only now that the visit has counted.
  return true;
}

void Target::apply(const Frame& frame, Inlet& lane, Exposure::Visit& window) {
  const auto range = window.reach(frame.bytes, is_write(frame) ? frame.payload : frame.id);
  if (!range || !is_sound(frame, range->size(), window.type())) {
    refuse(frame, lane);
    return;
  }
  if (frame.kind == Frame::Kind::put) {
    lane.pop(frame, *range);
  } else if (frame.kind == Frame::Kind::get) {
    lane.pop(frame, {});
    reply({.kind = Frame::Kind::reply}, *range);
  } else {
    scratch_.resize(2 * Lane::kLargestPayload);
    const auto operands = std::span(scratch_).first(frame.payload);
    const auto old = std::span(scratch_).last(is_write(frame) ? 0 : range->size());
    lane.pop(frame, operands);
    copy_bytes(range->first(old.size()), old.data());
    change(*range, operands, frame, window.type());
    // Only now, since the origin may tell the owner at once.
    if (!is_write(frame)) reply({.kind = Frame::Kind::reply}, old);
  }
  if ((frame.slot & Frame::kNotice) != 0) window.note({number(origin_), frame.id});
  if ((frame.slot & Frame::kLast) != 0) window.count();
}

void Target::refuse(const Frame& frame, Inlet& lane) {
  lane.pop(frame, {});
  if (!is_write(frame)) {
    reply({.kind = Frame::Kind::reply, .slot = Frame::kRefused}, {});
  } else if (refused_.insert(frame.tag).second) {
    reply({.kind = Frame::Kind::refusal, .tag = frame.tag, .bytes = lane.position()}, {});
  }
}

void Target::reply(Frame frame, std::span<const std::byte> data) {
  frame.payload = static_cast<std::uint32_t>(data.size());
  if (busy() || !send(frame, data)) unsent_.push_back({frame, {data.begin(), data.end()}});
}

bool Target::send(const Frame& frame, std::span<const std::byte> data) {
  const Result<transport::Outlet*> lane = outlets_.to(origin_);
  if (!lane.ok() || !lane.value()->write(frame, data)) return false;
  lane.value()->ring();
  return true;
}

bool Target::poll() {
  bool moved = false;
  for (; busy() && send(unsent_.front().frame, unsent_.front().data); moved = true)
    unsent_.pop_front();
  return moved;
}

}  // namespace standfast::engine
