#include "channel/inbound.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/bytes.hpp"

namespace standfast::channel {
namespace {

constexpr std::size_t kWindow =
    16 * limits::kKiB;  // Less would save less copying than it adds calls.
constexpr std::size_t kBeforeBody = sizeof(Header) + kHeadBytes;

}  // namespace

/// Reading stops at the header that follows a large frame, so that only small pieces ever move.
std::size_t Inbound::window() const {
  const auto next = header();
  return next && !place_ && next->length() >= kWindow / 2 ? next->length() + sizeof(Header)
                                                          : kWindow;
}

std::span<std::byte> Inbound::room() {
  if (!unfilled_.empty() && repeated_ == 0) return unfilled_;
  const std::size_t wanted = window();
  if (!buffer_.holds(wanted)) resize(wanted);
  const auto all = buffer_.bytes().first(wanted);
  if (held_.data() != all.data()) {
    std::memmove(all.data(), held_.data(), held_.size());
    held_ = all.first(held_.size());
  }
  const auto rest = all.subspan(held_.size());
  return repeated_ == 0 ? rest : rest.first(std::min(repeated_, rest.size()));
}

void Inbound::filled(std::size_t bytes) {
  if (repeated_ != 0) {
    repeated_ -= bytes;
  } else if (!unfilled_.empty()) {
    unfilled_ = unfilled_.subspan(bytes);
    diverted_ += bytes;
  } else {
    held_ = {held_.data(), held_.size() + bytes};
  }
}

std::optional<Header> Inbound::header() const {
  if (held_.size() < sizeof(Header)) return std::nullopt;
  Header next;
  std::memcpy(&next, held_.data(), sizeof next);
  return next;
}

std::optional<std::span<const std::byte>> Inbound::take(const Header& header) {
  if (held_.size() + diverted_ < header.length()) return std::nullopt;
  const auto frame = held_.subspan(sizeof(Header), header.size - diverted_);
  held_ = held_.subspan(header.length() - std::exchange(diverted_, 0));
  place_.reset();
  taken_ += header.length();
  return frame;
}

/// Not a frame with padding: the next ones would then lie unaligned.
std::optional<std::span<const std::byte>> Inbound::divertible(const Header& header) const {
  if (place_ || held_.size() < kBeforeBody || header.size % sizeof(Header) != 0 ||
      sizeof(Header) + header.size < held_.size() + kWindow)
    return std::nullopt;
  return held_.subspan(sizeof(Header), kHeadBytes);
}

void Inbound::divert(const Header& header, std::shared_ptr<std::byte> place) {
  const std::span<const std::byte> arrived = held_.subspan(kBeforeBody);
  place_ = std::move(place);
  diverted_ = arrived.size();
  unfilled_ = {copy_bytes(arrived, place_.get()), header.size - kHeadBytes - diverted_};
  held_ = held_.first(kBeforeBody);
}

void Inbound::resize(std::size_t bytes) {
  buffer_.resize(bytes, held_);
  held_ = buffer_.bytes().first(held_.size());
}

void Inbound::tidy() {
  if (buffer_.oversized(window())) resize(window());
}

}  // namespace standfast::channel
