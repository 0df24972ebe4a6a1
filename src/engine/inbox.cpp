#include "engine/inbox.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace standfast::engine {
namespace {

using transport::Frame;
using transport::Lane;

constexpr int kFramesAtATime = 16;
constexpr std::size_t kMostFrames = Lane::kRingBytes / transport::kLine;

bool is_offer(const Frame& frame) { return frame.kind == Frame::Kind::offer; }

}  // namespace

void Inbox::add(Message& message) {
  for (auto arrival = unexpected_.begin(); arrival != unexpected_.end();) {
    if (!message.matches(arrival->envelope)) {
      ++arrival;
    } else if (!claim(*arrival, message)) {
      arrival = forget(arrival);
    } else {
      const bool taking = message.kind == wire::Kind::recv;
      if (taking && arrival->data.size() <= message.output.size())
        std::ranges::copy(arrival->data, message.output.begin());
      accept(message, *arrival);
      if (taking) forget(arrival);
      return;
    }
  }
  waiting_.push_back(&message);
}

bool Inbox::poll() {
  find_lanes();
  bool moved = false;
  for (std::size_t tried = 0; tried < open_.size() && busy(); ++tried) {
    const Rank source = open_[turn_++ % open_.size()];
    for (int frames = 0; frames < kFramesAtATime && busy() && read(source); ++frames) moved = true;
  }
  return moved;
}

bool Inbox::drain() {
  find_lanes();
  bool moved = false;
  for (const Rank source : open_) {
    for (std::size_t frames = 0; frames < kMostFrames && read(source); ++frames) moved = true;
  }
  return moved;
}

void Inbox::find_lanes() {
  if (mail_.desk(place_.rank).lanes <= open_.size()) return;
  for (std::size_t rank = 0; rank < place_.size; ++rank) {
    if (sources_[rank].lane != nullptr) continue;
    sources_[rank].lane = mail_.find(rank_at(rank), place_.rank);
    if (sources_[rank].lane != nullptr) open_.push_back(rank_at(rank));
  }
}

bool Inbox::read(Rank from) {
  Source& source = sources_[index_of(from)];
  const std::optional<Frame> frame = source.lost ? std::nullopt : source.lane->peek();
  if (!frame) return false;
  if (frame->kind == Frame::Kind::piece) {
    fill(source, *frame);
  } else {
    arrive(from, *frame);
  }
  mail_.desk(from).doorbell.ring();  // It may be waiting for room, or for an answer.
  return true;
}

void Inbox::fill(Source& source, const Frame& frame) {
  Message& message = *source.filling.at(0);
  source.lane->pop(frame, message.output.subspan(message.moved));
  message.moved += frame.payload;
  if (message.moved < message.envelope.bytes) return;
  source.filling.pop_front();
  --filling_;
  finish_(message, std::nullopt);
}

void Inbox::arrive(Rank from, const Frame& frame) {
  Source& source = sources_[index_of(from)];
  Arrival arrival{{number(from), frame.tag, frame.bytes}, frame, {}};
  for (auto next = waiting_.begin(); next != waiting_.end();) {
    Message& message = **next;
    if (!message.matches(arrival.envelope)) {
      ++next;
      continue;
    }
    if (!claim(arrival, message)) break;
    next = waiting_.erase(next);
    const bool taking = message.kind == wire::Kind::recv;
    if (taking)
      source.lane->pop(
          frame, frame.bytes <= message.output.size() ? message.output : std::span<std::byte>());
    accept(message, arrival);
    if (taking) return;
  }
  arrival.data.resize(frame.payload);
  source.lane->pop(frame, arrival.data);
  const auto kept = unexpected_.insert(unexpected_.end(), std::move(arrival));
  if (!is_offer(frame)) return;
  if (const auto old = source.offers.find(frame.slot); old != source.offers.end())
    forget(old->second);
  source.offers.emplace(frame.slot, kept);
}

/// False if it is an offer that its sender has withdrawn.
bool Inbox::claim(const Arrival& arrival, const Message& message) {
  const Frame& frame = arrival.frame;
  if (!is_offer(frame)) return true;
  Lane& lane = *sources_[index_of(Rank{arrival.envelope.source})].lane;
  return message.kind == wire::Kind::recv ? lane.close_offer(frame.slot, frame.id)
                                          : lane.is_open(frame.slot, frame.id);
}

/// The data of a whole message is in place already.
void Inbox::accept(Message& message, const Arrival& arrival) {
  message.envelope = arrival.envelope;
  if (message.kind == wire::Kind::probe) {
    finish_(message, std::nullopt);
    return;
  }
  const Rank from{arrival.envelope.source};
  Source& source = sources_[index_of(from)];
  const std::size_t bytes = arrival.envelope.bytes;
  const bool fits = bytes <= message.output.size();
  if (is_offer(arrival.frame)) {
    source.lane->answer({arrival.frame.slot, fits});
    mail_.desk(from).doorbell.ring();
  } else {
    source.lane->consume(weight_of(bytes));
  }

  if (!fits) {
    finish_(message, wire::Failure{ErrorKind::invalid_argument,
                                   fmt::format("the message has {} bytes, and the buffer only {}",
                                               bytes, message.output.size()),
                                   {}});
  } else if (!is_offer(arrival.frame)) {
    finish_(message, std::nullopt);
  } else if (source.lost) {
    finish_(message, source.lost);
  } else {
    source.filling.push_back(&message);
    ++filling_;
  }
}

Inbox::Arrivals::iterator Inbox::forget(Arrivals::iterator arrival) {
  if (is_offer(arrival->frame))
    sources_[index_of(Rank{arrival->envelope.source})].offers.erase(arrival->frame.slot);
  return unexpected_.erase(arrival);
}

void Inbox::lose(Rank from, const wire::Failure& cause) {
  Source& source = sources_[index_of(from)];
  source.lost = source.lost.value_or(cause);
  filling_ -= source.filling.size();
  for (Message* message : std::exchange(source.filling, {})) finish_(*message, cause);
}

void Inbox::fail_waiting(const std::function<const wire::Failure*(const Message&)>& cause) {
  waiting_.remove_if([&](Message* message) {
    const wire::Failure* failure = cause(*message);
    if (failure != nullptr) finish_(*message, *failure);
    return failure != nullptr;
  });
}

}  // namespace standfast::engine
