#include "channel/outbound.hpp"

#include <algorithm>

namespace standfast::channel {

void Outbound::append(const Header& header, std::span<const std::byte> head,
                      std::span<const std::byte> body, bool lent) {
  static constexpr std::array<std::byte, sizeof(Header)> kPadding{};
  const std::size_t needed = end_ - kept_ + header.length();
  if (!ring_.holds(needed)) resize(needed);
  const Position start = end_;
  end_ += header.length();
  const Position middle = put(put(start, std::as_bytes(std::span(&header, 1))), head);
  if (lent) loans_.push_back({middle, body});
  const Position filled = lent ? middle + body.size() : put(middle, body);
  put(filled, std::span(kPadding).first(end_ - filled));
  if (header.kind == Header::Kind::frame) frames_end_ = end_;
}

Position Outbound::put(Position position, std::span<const std::byte> bytes) {
  const auto ring = ring_.bytes();
  const std::size_t at = (position - origin_) & (ring.size() - 1);
  const std::size_t first = std::min(bytes.size(), ring.size() - at);
  std::copy_n(bytes.data(), first, ring.data() + at);
  std::copy_n(bytes.data() + first, bytes.size() - first, ring.data());
  return position + bytes.size();
}

void Outbound::reclaim() {
  for (const Loan& loan : loans_) {
    const Loan rest = loan.from(kept_);
    put(rest.start, rest.bytes);
  }
  loans_.clear();
}

Outbound::Pieces Outbound::between(Position first, Position end) const {
  if (first == end) return {};
  const auto ring = ring_.bytes();
  const std::size_t at = (first - origin_) & (ring.size() - 1);
  const std::size_t before_wrap = std::min<std::size_t>(end - first, ring.size() - at);
  return {ring.subspan(at, before_wrap), ring.first(end - first - before_wrap)};
}

std::span<const Outbound::Piece> Outbound::unwritten(std::span<Piece> room) const {
  std::size_t count = 0;
  const auto add = [&](Piece piece) {
    if (!piece.empty() && count < room.size()) room[count++] = piece;
  };
  Position next = written_;
  for (const Loan& loan : loans_) {
    if (!before(next, loan.end())) continue;
    const Loan rest = loan.from(next);
    std::ranges::for_each(between(next, rest.start), add);
    add(rest.bytes);
    next = rest.end();
  }
  std::ranges::for_each(between(next, end_), add);
  return room.first(count);
}

void Outbound::wrote(std::size_t bytes) {
  written_ += bytes;
  release();
}

bool Outbound::acknowledge(Position position) {
  if (before(end_, position)) return false;
  if (before(acknowledged_, position)) acknowledged_ = position;
  release();
  return true;
}

void Outbound::rewind(Position position) {
  written_ = position;
  acknowledge(position);
}

void Outbound::release() {
  kept_ = before(written_, acknowledged_) ? written_ : acknowledged_;
  std::erase_if(loans_, [&](const Loan& loan) { return !before(kept_, loan.end()); });
  if (kept_ == end_) origin_ = end_;  // The start of the ring is likeliest to be in the cache.
}

void Outbound::resize(std::size_t bytes) {
  const auto [first, second] = between(kept_, end_);
  ring_.resize(bytes, first, second);
  origin_ = kept_;
}

void Outbound::tidy() {
  if (ring_.oversized(end_ - kept_)) resize(end_ - kept_);
}

}  // namespace standfast::channel
