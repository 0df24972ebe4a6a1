#include "transport/lane.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "kernels/copy.hpp"

namespace standfast::transport {
namespace {

/// Takes a line from other cores' caches now, so that writing it later need not wait for that.
void claim_line(const void* line) {
#if defined(__x86_64__)
  asm("prefetchw %0" : : "m"(*static_cast<const char*>(line)));  // The builtin needs a -march.
#else
  __builtin_prefetch(line, 1);
#endif
}

/// A copy's sender learns of room in such steps, so that a small message costs no packet back.
constexpr std::uint64_t kCreditBytes = 32 * limits::kKiB;

/// So much of the ring is fetched before it is needed, since the other end's cache has it.
constexpr std::uint64_t kAheadBytes = 16 * kLine;

void copy(std::span<const std::byte> from, std::byte* to) {
  if (from.size() == sizeof(std::uint64_t)) {
    std::memcpy(to, from.data(), sizeof(std::uint64_t));
  } else if (!from.empty()) {
    kernels::copy(to, from.data(), from.size(), kernels::Store::cached);
  }
}

/// Frames start on lines, so a small one is a single line, and no header wraps round the ring.
std::size_t room_for(const Frame& frame) {
  return (sizeof frame + frame.payload + kLine - 1) / kLine * kLine;
}

std::uint64_t first_word_of(const Frame& frame) {
  static_assert(Lane::kLargestPayload <= UINT16_MAX && std::endian::native == std::endian::little);
  return static_cast<std::uint64_t>(frame.kind) | (std::uint64_t{frame.slot} << 16U) |
         (std::uint64_t{frame.payload} << 32U);
}

/// What `Lane::asked` holds.
struct Request {
  static Request from(std::uint64_t word) {
    return {word / 2 / Lane::kOffers,
            {static_cast<std::uint16_t>(word / 2 % Lane::kOffers), word % 2 == 1}};
  }
  [[nodiscard]] std::uint64_t word() const {
    return (((id * Lane::kOffers) + answer.slot) * 2) + (answer.wanted ? 1 : 0);
  }

  std::uint64_t id;
  Lane::Answer answer;
};

}  // namespace

bool Outlet::write(const Frame& frame, std::span<const std::byte> payload) {
  Lane& to = lane();
  const std::uint64_t begin = to.written.read();
  const std::uint64_t end = begin + room_for(frame);
  // The line after the frame must be free too.
  if (end - read_as_last_seen_ >= Lane::kRingBytes) read_as_last_seen_ = to.read.read();
  if (end - read_as_last_seen_ >= Lane::kRingBytes) return false;
  if (frame.kind == Frame::Kind::offer) publish(to.offers[frame.slot], frame.id);

  const std::size_t at = (begin % Lane::kRingBytes) + sizeof frame;
  const std::size_t before_wrap = std::min(payload.size(), Lane::kRingBytes - at);
  if (end < data_until_ && to.is_stamped(end)) to.first_word(end) = 0;
  if (end - begin > kLine) data_until_ = end + Lane::kRingBytes;
  copy(payload.first(before_wrap), &to.ring[at]);
  copy(payload.subspan(before_wrap), to.ring.data());
  const std::array rest{frame.tag, frame.bytes, frame.id};
  std::memcpy(&to.ring[at - sizeof rest], &rest, sizeof rest);
  to.first_word(begin).store(first_word_of(frame) | Lane::stamp(begin), std::memory_order_release);
  to.written.write(end);
  claim_line(&to.ring[(end + kAheadBytes) % Lane::kRingBytes]);
  if (!mirrored()) return true;
  share(&to.ring[at - sizeof frame], sizeof frame + before_wrap);
  share(to.ring.data(), payload.size() - before_wrap);
  share(&to.written, sizeof to.written);
  return true;
}

std::optional<Lane::Answer> Outlet::next_answer() {
  if (!mirrored()) {
    if (answers_read_ == lane().answered.read()) return std::nullopt;
    return lane().answers[answers_read_++ % Lane::kOffers];
  }
  const Request request = Request::from(lane().asked);
  std::atomic<std::uint64_t>& offer = lane().offers[request.answer.slot];
  if (request.id == 0 || offer != request.id) return std::nullopt;
  offer = 0;
  publish(lane().granted, request.id);
  return request.answer;
}

bool Outlet::withdraw(std::uint16_t slot, std::uint64_t id) {
  if (!mirrored()) return lane().offers[slot].compare_exchange_strong(id, 0);
  if (Request::from(lane().asked).id == id) return false;
  publish(lane().offers[slot], 0);
  return true;
}

void Inlet::pop(const Frame& frame, std::span<std::byte> into) {
  const std::span<const std::byte> ring = lane().ring;
  const std::uint64_t begin = lane().read.read();
  const std::size_t at = (begin % Lane::kRingBytes) + sizeof frame;
  const std::size_t bytes = std::min<std::size_t>(into.size(), frame.payload);
  const std::size_t before_wrap = std::min(bytes, Lane::kRingBytes - at);
  copy(ring.subspan(at, before_wrap), into.data());
  copy(ring.first(bytes - before_wrap), into.data() + before_wrap);
  advance(lane().read, begin + room_for(frame), read_shared_);
  // The longer a stream has kept ahead of it, the less likely is it to take a line from the sender.
  const std::uint64_t ahead = std::min<std::uint64_t>(++behind_ / 2 * kLine, kAheadBytes / 2);
  if (ahead > 0) __builtin_prefetch(&ring[(position() + ahead) % Lane::kRingBytes]);
}

void Inlet::consume(std::uint64_t weight) {
  advance(lane().consumed, lane().consumed.read() + weight, consumed_shared_);
}

void Inlet::acknowledge(std::uint64_t refusals) {
  if (lane().refusals.read() != refusals) {
    lane().refusals.write(refusals);
    share(&lane().refusals, sizeof(Mark));
  }
  lane().applied.write(position());
  share(&lane().applied, sizeof(Mark));
}

void Inlet::advance(Mark& mark, std::uint64_t value, std::uint64_t& shared) {
  mark.write(value);
  if (value - shared < kCreditBytes) return;
  shared = value;
  share(&mark, sizeof mark);
}

bool Inlet::take(const Frame& offer) {
  std::uint64_t id = offer.id;
  return mirrored() ? is_open(offer) : lane().offers[offer.slot].compare_exchange_strong(id, 0);
}

void Inlet::answer(const Frame& offer, bool wanted) {
  if (mirrored()) {
    publish(lane().asked, Request{offer.id, {offer.slot, wanted}}.word());
    return;
  }
  // A slot is offered again only after its answer has been read, so the answers cannot overflow.
  const std::uint64_t count = lane().answered.read();
  lane().answers[count % Lane::kOffers] = {offer.slot, wanted};
  lane().answered.write(count + 1);
  ring();
}

Inlet::Fate Inlet::fate(const Frame& offer) const {
  const bool open = is_open(offer);  // First: after a grant, its slot may be used again.
  if (lane().granted == offer.id) return Fate::granted;
  return open ? Fate::undecided : Fate::withdrawn;
}

}  // namespace standfast::transport
