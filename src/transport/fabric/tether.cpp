#include "transport/fabric/tether.hpp"

#include <array>
#include <cstring>

namespace standfast::transport::fabric {
namespace {

constexpr std::size_t kLongestText = 512;

struct Head {
  Note::Kind kind{};
  std::array<std::byte, 3> padding{};
  std::uint32_t size = 0;
  std::uint64_t number = 0;
};

}  // namespace

void Tether::send(const Note& note) {
  const Head head{note.kind, {}, static_cast<std::uint32_t>(note.text.size()), note.number};
  unsent_.append(reinterpret_cast<const char*>(&head), sizeof head).append(note.text);
  flush();
}

void Tether::flush() {
  if (!unsent_.empty()) unsent_.erase(0, link_->write(std::as_bytes(std::span(unsent_)), {}));
}

std::optional<Note> Tether::next() {
  for (;;) {
    Head head;
    if (heard_.size() >= sizeof head) std::memcpy(&head, heard_.data(), sizeof head);
    if (head.kind > Note::Kind::dozing || head.size > kLongestText) {
      link_->reset();
      return std::nullopt;
    }
    if (heard_.size() >= sizeof head + head.size) {
      Note note{head.kind, head.number, heard_.substr(sizeof head, head.size)};
      heard_.erase(0, sizeof head + head.size);
      return note;
    }
    if (std::exchange(drained_, false)) return std::nullopt;
    std::array<char, kLongestText> part;
    const std::size_t got = link_->read(std::as_writable_bytes(std::span(part)));
    heard_.append(part.data(), got);
    drained_ = got < part.size();
  }
}

}  // namespace standfast::transport::fabric
