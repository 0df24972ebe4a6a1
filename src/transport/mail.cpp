#include "transport/mail.hpp"

#include <algorithm>
#include <cstring>

#include "base/try.hpp"

namespace standfast::transport {
namespace {

/// Frames start on lines, so a small one is a single line, and no header wraps round the ring.
std::size_t room_for(const Frame& frame) {
  return (sizeof frame + frame.payload + kLine - 1) / kLine * kLine;
}

}  // namespace

bool Lane::write(const Frame& frame, std::span<const std::byte> payload) {
  const std::uint64_t begin = written_.read();
  const std::uint64_t end = begin + room_for(frame);
  if (end - read_as_last_seen_ > kRingBytes) read_as_last_seen_ = read_.read();
  if (end - read_as_last_seen_ > kRingBytes) return false;

  const std::size_t at = (begin % kRingBytes) + sizeof frame;
  const std::size_t before_wrap = std::min(payload.size(), kRingBytes - at);
  std::memcpy(&ring_[at - sizeof frame], &frame, sizeof frame);
  std::ranges::copy(payload.first(before_wrap), &ring_[at]);
  std::ranges::copy(payload.subspan(before_wrap), ring_.data());
  written_.write(end);
  return true;
}

std::optional<Frame> Lane::peek() const {
  const std::uint64_t begin = read_.read();
  if (begin == written_.read()) return std::nullopt;
  Frame frame;
  std::memcpy(&frame, &ring_[begin % kRingBytes], sizeof frame);
  return frame;
}

void Lane::pop(const Frame& frame, std::span<std::byte> into) {
  const std::uint64_t begin = read_.read();
  const std::size_t at = (begin % kRingBytes) + sizeof frame;
  const std::size_t bytes = std::min<std::size_t>(into.size(), frame.payload);
  const std::size_t before_wrap = std::min(bytes, kRingBytes - at);
  std::ranges::copy(std::span(ring_).subspan(at, before_wrap), into.data());
  std::ranges::copy(std::span(ring_).first(bytes - before_wrap), into.data() + before_wrap);
  read_.write(begin + room_for(frame));
}

// A slot is offered again only after its answer has been read, so the answers cannot overflow.
void Lane::answer(Answer answer) {
  const std::uint64_t count = answered_.read();
  answers_[count % kOffers] = answer;
  answered_.write(count + 1);
}

std::optional<Lane::Answer> Lane::next_answer() {
  if (answers_read_ == answered_.read()) return std::nullopt;
  return answers_[answers_read_++ % kOffers];
}

Result<Lane*> Mail::open(Rank from, Rank to) const {
  SF_TRY(reserve_(offset_of(from, to), sizeof(Lane)));
  desk(to).open[index_of(from)] = true;
  ++desk(to).lanes;
  return find(from, to);
}

Lane* Mail::find(Rank from, Rank to) const {
  if (!desk(to).open[index_of(from)]) return nullptr;
  return reinterpret_cast<Lane*>(memory_.get() + offset_of(from, to));
}

}  // namespace standfast::transport
