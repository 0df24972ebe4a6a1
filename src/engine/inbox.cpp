#include "engine/inbox.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/bytes.hpp"

namespace standfast::engine {
namespace {

using transport::Frame;
using transport::Inlet;
using transport::Lane;

constexpr int kFramesAtATime = 16;
constexpr std::size_t kMostFrames = Lane::kRingBytes / transport::kLine;

bool is_offer(const Frame& frame) { return frame.kind == Frame::Kind::offer; }

}  // namespace

void Inbox::add(Message& message) {
  if (!put_off_.empty() || !match(message)) put_off_.push_back(&message);
}

/// False if that has to be put off.
bool Inbox::match(Message& message) {
  for (auto arrival = unexpected_.begin(); arrival != unexpected_.end();) {
    if (!message.matches(arrival->envelope)) {
      ++arrival;
    } else if (contested(*arrival)) {
      return false;
    } else if (!secure(*arrival, message)) {
      arrival = forget(arrival);
    } else {
      const bool taking = message.kind == wire::Kind::recv;
      if (taking && arrival->data.size() <= message.output.size())
        copy_bytes(arrival->data, message.output.data());
      accept(message, *arrival);
      if (taking) forget(arrival);
      return true;
    }
  }
  waiting_.push_back(&message);
  return true;
}

bool Inbox::poll(bool anyway) {
  find_lanes();
  bool moved = settle_claims();
  const auto wanted = [&] { return anyway || busy(); };
  for (std::size_t tried = 0; tried < open_.size() && wanted(); ++tried) {
    const Rank source = open_[turn_++ % open_.size()];
    for (int frames = 0; frames < kFramesAtATime && wanted() && read(source, false); ++frames)
      moved = true;
  }
  return moved;
}

bool Inbox::drain(bool final) {
  find_lanes();
  bool moved = settle_claims();
  for (const Rank source : open_) {
    for (std::size_t frames = 0; frames < kMostFrames && read(source, final); ++frames)
      moved = true;
  }
  return moved;
}

void Inbox::find_lanes() {
  if (mail_.open_lanes(place_.rank) <= open_.size()) return;
  for (std::size_t rank = 0; rank < place_.size; ++rank) {
    if (sources_[rank].lane) continue;
    sources_[rank].lane = mail_.find(rank_at(rank), place_.rank);
    if (sources_[rank].lane) open_.push_back(rank_at(rank));
  }
}

Haste Inbox::receive_now(Rank from, const Match& match, std::span<std::byte> into,
                         Envelope& envelope) {
  Source& source = sources_[index_of(from)];
  if (busy() || !unexpected_.empty() || !source.lane || source.lost) return Haste::needs_task;
  const std::optional<Frame> frame = source.lane->peek();
  if (!frame) return source.lane->mirrored() ? Haste::needs_task : Haste::not_yet;
  if (frame->kind != Frame::Kind::whole || !tags_match(frame->tag, match.tag, match.ignore) ||
      frame->bytes > into.size())
    return Haste::needs_task;
  source.lane->pop(*frame, into);
  source.lane->consume(weight_of(frame->bytes));
  source.lane->ring();
  envelope = {number(from), frame->tag, frame->bytes};
  return Haste::done;
}

bool Inbox::read(Rank from, bool final) {
  Source& source = sources_[index_of(from)];
  if (source.lost) return false;
  const std::optional<Frame> frame = source.lane->peek();
  if (!frame) return false;
  if (claims_.contains(from)) settle_claims();  // A grant comes before its pieces.
  if (!frame->is_message()) {
    if (!porter_.take(from, *frame, *source.lane, final)) return false;
  } else if (frame->kind == Frame::Kind::piece) {
    fill(source, *frame);
  } else {
    arrive(from, *frame);
  }
  source.lane->ring();  // It may be waiting for room, or for an answer.
  return true;
}

void Inbox::fill(Source& source, const Frame& frame) {
  if (source.filling.empty()) {  // No receive has asked for it.
    source.lane->pop(frame, {});
    return;
  }
  Message& message = *source.filling.front();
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
    if (contested(arrival)) {
      put_off_.splice(put_off_.begin(), waiting_, next, waiting_.end());
      break;
    }
    if (!secure(arrival, message)) break;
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
bool Inbox::secure(const Arrival& arrival, const Message& message) {
  if (!is_offer(arrival.frame)) return true;
  Inlet& lane = *sources_[index_of(Rank{arrival.envelope.source})].lane;
  return message.kind == wire::Kind::recv ? lane.take(arrival.frame) : lane.is_open(arrival.frame);
}

/// The data of a whole message is in place already.
void Inbox::accept(Message& message, const Arrival& arrival) {
  if (message.kind == wire::Kind::probe) {
    message.envelope = arrival.envelope;
    finish_(message, std::nullopt);
    return;
  }
  const Rank from{arrival.envelope.source};
  Source& source = sources_[index_of(from)];
  if (!is_offer(arrival.frame)) {
    source.lane->consume(weight_of(arrival.envelope.bytes));
  } else if (!source.lost) {
    source.lane->answer(arrival.frame, arrival.envelope.bytes <= message.output.size());
    if (source.lane->mirrored()) {
      claims_.emplace(from, Claim{&message, arrival});
      return;
    }
  }
  conclude(message, arrival);
}

/// The receive has the message for good.
void Inbox::conclude(Message& message, const Arrival& arrival) {
  Source& source = sources_[index_of(Rank{arrival.envelope.source})];
  const std::size_t bytes = arrival.envelope.bytes;
  message.envelope = arrival.envelope;
  if (bytes > message.output.size()) {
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

/// Whether a receive with a claim may yet need it, or its lane cannot take another claim.
bool Inbox::contested(const Arrival& arrival) const {
  return std::ranges::any_of(claims_, [&](const auto& entry) {
    return entry.second.message->matches(arrival.envelope) ||
           (entry.first == Rank{arrival.envelope.source} && is_offer(arrival.frame));
  });
}

bool Inbox::settle_claims() {
  const std::size_t settled = std::erase_if(claims_, [&](const auto& entry) {
    const auto& [message, offer, ending] = entry.second;
    const Source& source = sources_[index_of(entry.first)];
    const Inlet::Fate fate = source.lane->fate(offer.frame);
    if (fate != Inlet::Fate::withdrawn) {
      if (fate == Inlet::Fate::undecided && !source.lost) return false;
      conclude(*message, offer);
    } else if (ending) {
      finish_(*message, ending);
    } else {
      put_off_.push_back(message);
      put_off_.splice(put_off_.begin(), waiting_);
      put_off_.sort([](const Message* one, const Message* other) { return one->id < other->id; });
    }
    return true;
  });
  if (settled > 0) resume();
  return settled > 0;
}

void Inbox::resume() {
  if (put_off_.empty()) return;
  while (!put_off_.empty() && match(*put_off_.front())) put_off_.pop_front();
  fail_hopeless();
}

bool Inbox::withdraw(Message& message) {
  if (waiting_.remove(&message) > 0) return true;
  if (put_off_.remove(&message) == 0) return false;
  resume();
  return true;
}

void Inbox::give_up_if_refused(const Message& message, const wire::Failure& cause) {
  for (auto& [from, claim] : claims_) {
    if (claim.message == &message) claim.ending = cause;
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
  settle_claims();
  filling_ -= source.filling.size();
  for (Message* message : std::exchange(source.filling, {})) finish_(*message, cause);
}

void Inbox::fail_hopeless() {
  waiting_.remove_if([&](Message* message) {
    const wire::Failure* failure = hopeless_(*message);
    if (failure != nullptr) finish_(*message, *failure);
    return failure != nullptr;
  });
}

}  // namespace standfast::engine
