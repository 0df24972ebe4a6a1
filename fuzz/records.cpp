// The records of a conversation across changes of link, and the patches that data frames hold.

#include <cstring>

#include "channel/conversation.hpp"
#include "fed_link.hpp"
#include "rank/copies.hpp"
#include "script.hpp"

namespace standfast::fuzz {
namespace {

using channel::Conversation;
using channel::Header;
using channel::kFirstPosition;
using channel::PeerId;

constexpr PeerId kPeer{2};
constexpr std::size_t kLargestFrame = 100'000;
constexpr int kMoves = 64;

/// Each is followed by a count of 16 bits.
enum class Move : std::uint8_t { hear, hear_filler, send, follow, lead, tick };

/// Holds a conversation to the plainest reading of all that it has been fed.
class Listener {
 public:
  Listener() { follow(0, {1, kFirstPosition, kFirstPosition}); }

  /// False once the conversation is over.
  bool play(Script& script) {
    const auto move = script.next<Move>();
    const auto count = script.next<std::uint16_t>();
    if (move == Move::hear) return hear(script.take(count));
    if (move == Move::hear_filler) return hear(filler(count));
    if (move == Move::follow) return follow(count, script.next<channel::Resume>());
    if (move == Move::send) conversation_.send({}, bytes_of(filler(count)), false);
    if (move == Move::lead) {
      auto link = std::make_unique<FedLink>();
      const channel::Standing theirs{script.next<channel::Position>(), count};
      if (!conversation_.lead(std::move(link), theirs)) return false;
    }
    if (move == Move::tick) {
      conversation_.prompt();
      conversation_.tick();
      conversation_.tidy();
    }
    conversation_.flush();
    return true;
  }

  [[nodiscard]] bool has_delivered() const { return delivered_; }

 private:
  static std::string_view filler(std::size_t bytes) {
    static const std::string filler_bytes = [] {
      std::string text;
      while (text.size() < UINT16_MAX) text += std::to_string(text.size());
      return text;
    }();
    return std::string_view(filler_bytes).substr(0, bytes);
  }

  /// The new link starts with so many bytes that the last one has given already.
  bool follow(std::size_t repeated, channel::Resume resume) {
    resume.start = kFirstPosition + stream_.size() - repeated;
    auto link = std::make_unique<FedLink>();
    link->feed(filler(repeated));
    return !conversation_.follow(std::move(link), resume) || hear({});
  }

  bool hear(std::string_view bytes) {
    stream_.append(bytes);
    static_cast<FedLink*>(conversation_.link())->feed(bytes);
    const auto reading =
        conversation_.read([&](PeerId, std::span<const std::byte> frame) { deliver(frame); },
                           [&](PeerId, std::span<const std::byte> head, std::size_t rest) {
                             return place(head, rest);
                           });
    if (reading != Conversation::Reading::drained) return false;
    SF_CHECK(!next_frame());
    SF_CHECK(conversation_.standing().received == kFirstPosition + stream_.size());
    return true;
  }

  std::shared_ptr<std::byte> place(std::span<const std::byte> head, std::size_t bytes) {
    SF_CHECK(head.size() == channel::kHeadBytes && head.size() + bytes <= kLargestFrame);
    if (head.front() == std::byte{0}) return nullptr;
    body_ = std::make_shared<Bytes>(bytes);
    return {body_, body_->data()};
  }

  void deliver(std::span<const std::byte> frame) {
    SF_CHECK(frame.size() <= kLargestFrame);
    SF_CHECK(reinterpret_cast<std::uintptr_t>(frame.data()) % sizeof(Header) == 0);
    const std::shared_ptr<Bytes> body = std::move(body_);
    SF_CHECK(next_frame() == text_of(frame) + (body ? text_of(*body) : ""));
    delivered_ = true;
  }

  std::optional<std::string_view> next_frame() {
    for (;;) {
      Script rest(std::string_view(stream_).substr(taken_));
      const auto header = rest.next<Header>();
      if (stream_.size() - taken_ < header.length()) return std::nullopt;
      taken_ += header.length();
      if (header.kind == Header::Kind::frame) return rest.take(header.size);
    }
  }

  Conversation conversation_{PeerId{1}, kPeer, kLargestFrame};
  std::string stream_;
  std::size_t taken_ = 0;
  std::shared_ptr<Bytes> body_;  ///< Of the frame that is being diverted.
  bool delivered_ = false;
};

bool read_records(std::string_view input) {
  Listener listener;
  Script script(input);
  for (int moves = 0; moves < kMoves && !script.rest().empty() && listener.play(script);) ++moves;
  return listener.has_delivered();
}

Seeds sow_records() {
  const auto move = [](Move kind, std::uint16_t count) { return script_of(kind, count); };
  const auto record = [&](Header::Kind kind, std::uint32_t size, channel::Position delivered) {
    return move(Move::hear, sizeof(Header)) +
           image_of(Header{kind, size, kFirstPosition + delivered});
  };
  using enum Header::Kind;
  const std::string small = record(frame, 20, 0) + move(Move::hear_filler, 32);
  const std::string new_link =
      move(Move::follow, 9) + image_of(channel::Resume{2, 0, kFirstPosition});
  return {small + record(prompt, 0, 0) + record(farewell, 0, 0) + record(shun, 0, 0),
          move(Move::send, 20'000) + small + record(receipt, 0, 20'016) + move(Move::tick, 0),
          record(frame, 40'000, 0) + move(Move::hear_filler, 100) + new_link +
              move(Move::hear_filler, 39'900),
          move(Move::send, 100) + move(Move::lead, 5) + image_of(kFirstPosition + 64) + small};
}

const Parser kRecords{"records", read_records, sow_records};

bool read_patch(std::string_view input) {
  constexpr GroupId kGroup{2};
  rank::Copies copies;
  copies.retire_before(kGroup);
  const std::shared_ptr<rank::Copy> copy = copies.of(kGroup, kPeer).value();
  if (!copies.apply(kPeer, bytes_of(input)).ok()) return false;

  Script script(input);
  const auto patch = script.next<rank::Patch>();
  const std::string_view body = script.rest();
  SF_CHECK(patch.offset >= sizeof(os::Doorbell) && patch.offset <= sizeof(rank::Copy));
  SF_CHECK(body.size() <= sizeof(rank::Copy) - patch.offset);
  const auto place = copies.place(kPeer, bytes_of(input).first(sizeof patch), body.size());
  SF_CHECK((place == nullptr) == (patch.group < kGroup));
  if (place) SF_CHECK(text_of({place.get(), body.size()}) == body);
  if (patch.group == kGroup)
    SF_CHECK(place.get() == reinterpret_cast<std::byte*>(copy.get()) + patch.offset);
  return true;
}

Seeds sow_patches() {
  const auto patch = [](std::uint64_t offset) { return image_of(rank::Patch{GroupId{2}, offset}); };
  return {patch(offsetof(rank::Copy, lanes)) + "one word", patch(sizeof(rank::Copy) - 3) + "end",
          patch(offsetof(rank::Copy, panel.staged)) + "one word"};
}

const Parser kPatch{"patch", read_patch, sow_patches};

}  // namespace
}  // namespace standfast::fuzz
