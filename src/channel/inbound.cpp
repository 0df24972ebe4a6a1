#include "channel/inbound.hpp"

#include <algorithm>
#include <cstring>

namespace standfast::channel {
namespace {

constexpr std::size_t kWindow = 64 * limits::kKiB;

}  // namespace

/// Reading stops at the header that follows a large frame, so that only small pieces ever move.
std::size_t Inbound::window() const {
  const auto next = header();
  return next && next->length() >= kWindow / 2 ? next->length() + sizeof(Header) : kWindow;
}

std::span<std::byte> Inbound::room() {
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
  if (held_.size() < header.length()) return std::nullopt;
  const auto frame = held_.subspan(sizeof(Header), header.size);
  held_ = held_.subspan(header.length());
  taken_ += header.length();
  return frame;
}

void Inbound::resize(std::size_t bytes) {
  buffer_.resize(bytes, held_);
  held_ = buffer_.bytes().first(held_.size());
}

void Inbound::tidy() {
  if (buffer_.oversized(window())) resize(window());
}

}  // namespace standfast::channel
