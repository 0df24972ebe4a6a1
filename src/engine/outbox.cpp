#include "engine/outbox.hpp"

#include <algorithm>
#include <utility>

namespace standfast::engine {
namespace {

using transport::Frame;
using transport::Lane;

static_assert(kWholeBytes <= Lane::kLargestPayload);
constexpr int kFramesAtATime = 16;

}  // namespace

bool Outbox::poll() {
  bool moved = !offered_.empty() && read_answers();
  for (int frames = 0; frames < kFramesAtATime && !queued_.empty() && announce(*queued_.front());
       ++frames)
    moved = true;
  for (int frames = 0; frames < kFramesAtATime && !taken_.empty() && stream(*taken_.front());
       ++frames)
    moved = true;
  if (moved) lane_.ring();
  return moved;
}

bool Outbox::read_answers() {
  bool any = false;
  while (const std::optional<Lane::Answer> answer = lane_.next_answer()) {
    any = true;
    const auto offer = offered_.extract(answer->slot);
    if (offer.empty()) continue;
    free_slots_.push_back(answer->slot);
    if (answer->wanted) {
      taken_.push_back(offer.mapped());
    } else {
      finish_(*offer.mapped(), std::nullopt);
    }
  }
  return any;
}

bool Outbox::goes_whole(std::size_t bytes) {
  const std::uint64_t weight = weight_sent_ + weight_of(bytes);
  if (weight - weight_consumed_ > kUnreceivedBytes) weight_consumed_ = lane_.consumed();
  return bytes <= kWholeBytes && weight - weight_consumed_ <= kUnreceivedBytes;
}

bool Outbox::write_whole(std::uint64_t tag, std::span<const std::byte> data) {
  const auto bytes = static_cast<std::uint32_t>(data.size());
  if (!lane_.write({.payload = bytes, .tag = tag, .bytes = bytes}, data)) return false;
  weight_sent_ += weight_of(bytes);
  return true;
}

bool Outbox::send_now(std::uint64_t tag, std::span<const std::byte> data) {
  if (!queued_.empty() || !goes_whole(data.size()) || !write_whole(tag, data)) return false;
  lane_.ring();
  return true;
}

bool Outbox::announce(Message& message) {
  if (goes_whole(message.input.size())) {
    if (!write_whole(message.tag, message.input)) return false;
    queued_.pop_front();
    finish_(message, std::nullopt);
    return true;
  }

  if (offered_.size() == Lane::kOffers) return false;
  if (free_slots_.empty()) free_slots_.push_back(static_cast<std::uint16_t>(offered_.size()));
  const Frame frame{Frame::Kind::offer, free_slots_.back(),   0,
                    message.tag,        message.input.size(), message.id};
  if (!lane_.write(frame, {})) return false;
  free_slots_.pop_back();
  offered_.emplace(frame.slot, &message);
  queued_.pop_front();
  return true;
}

bool Outbox::stream(Message& message) {
  const auto piece = message.input.subspan(
      message.moved, std::min(Lane::kLargestPayload, message.input.size() - message.moved));
  if (!lane_.write(
          {.kind = Frame::Kind::piece, .payload = static_cast<std::uint32_t>(piece.size())}, piece))
    return false;
  message.moved += piece.size();
  if (message.moved == message.input.size()) {
    taken_.pop_front();
    finish_(message, std::nullopt);
  }
  return true;
}

bool Outbox::withdraw(Message& message) {
  if (std::erase(queued_, &message) > 0) return true;
  const auto offer =
      std::ranges::find(offered_, &message, [](const auto& entry) { return entry.second; });
  if (offer == offered_.end() || !lane_.withdraw(offer->first, message.id)) return false;
  free_slots_.push_back(offer->first);
  offered_.erase(offer);
  return true;
}

void Outbox::fail_all(const wire::Failure& cause) {
  read_answers();
  for (Message* message : std::exchange(taken_, {})) finish_(*message, cause);
  for (const auto& [slot, message] : std::exchange(offered_, {})) finish_(*message, cause);
  for (Message* message : std::exchange(queued_, {})) finish_(*message, cause);
}

}  // namespace standfast::engine
