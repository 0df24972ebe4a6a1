#include "channel/outbound.hpp"

#include <algorithm>

namespace standfast::channel {

void Outbound::append(const Header& header, std::span<const std::byte> head,
                      std::span<const std::byte> body) {
  static constexpr std::array<std::byte, sizeof(Header)> kPadding{};
  const std::size_t needed = end_ - kept_ + header.length();
  if (!ring_.holds(needed)) resize(needed);
  const Position start = end_;
  end_ += header.length();
  const Position filled = put(put(put(start, std::as_bytes(std::span(&header, 1))), head), body);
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

Outbound::Pieces Outbound::from(Position position) const {
  if (position == end_) return {};
  const auto ring = ring_.bytes();
  const std::size_t at = (position - origin_) & (ring.size() - 1);
  const std::size_t first = std::min<std::size_t>(end_ - position, ring.size() - at);
  return {ring.subspan(at, first), ring.first(end_ - position - first)};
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
  if (kept_ == end_) origin_ = end_;  // The start of the ring is likeliest to be in the cache.
}

void Outbound::resize(std::size_t bytes) {
  const auto [first, second] = from(kept_);
  ring_.resize(bytes, first, second);
  origin_ = kept_;
}

void Outbound::tidy() {
  if (ring_.oversized(end_ - kept_)) resize(end_ - kept_);
}

}  // namespace standfast::channel
