#include "channel/handshake.hpp"

#include <utility>

namespace standfast::channel {

using Stage = transport::Link::Stage;

Handshake::Handshake(Office& office, std::unique_ptr<transport::Link> link,
                     std::optional<PeerId> expected, Instant now)
    : office_(office), link_(std::move(link)), expected_(expected), began_(now) {
  link_->notice = [this] { noticed_ = office_.due = true; };
}

Handshake::State Handshake::advance() {
  if (state_ != State::waiting || !std::exchange(noticed_, false)) return state_;
  const transport::Link::Condition& condition = link_->condition();
  if (condition.stage == Stage::open) state_ = expected_ ? dial() : answer();
  if (state_ == State::waiting && condition.over()) {
    if (!refusing_) trouble_ = condition.trouble;
    state_ = refusing_ || condition.stage == Stage::refused ? State::refused : State::failed;
  }
  return state_;
}

Handshake::State Handshake::dial() {
  if (said_.empty()) greet(*expected_, {});
  flush();
  hear_greeting();
  if (refusing_) return State::refused;
  if (!theirs_) return state_;
  if (*expected_ != PeerId{} && theirs_->from != *expected_) {
    return fail("it leads to another peer, " + theirs_->name);
  }
  return State::done;
}

Handshake::State Handshake::answer() {
  if (said_.empty()) {
    hear_greeting();
    if (!theirs_ && !refusing_) return state_;
    // Whoever is refused is answered too, so that it can find the same reason.
    const PeerId peer = theirs_ ? theirs_->from : PeerId{};
    greet(peer, office_.standing_with(peer));
  }
  const bool answered = flush();
  // This also finds out whether the link has ended.
  const bool committed =
      fill(std::as_writable_bytes(std::span(&resume_, 1)), sizeof envelope_ + heard_.size());
  if (!answered) return State::waiting;
  if (refusing_) return State::refused;
  if (dropped_ || theirs_->to != office_.self.id) return fail("it has no more to say");
  return committed ? State::done : State::waiting;
}

void Handshake::greet(PeerId peer, const Standing& standing) {
  const Switchboard::Identity& self = office_.self;
  dropped_ = standing.dropped;
  said_ = seal({self.id, peer, self.job, self.name, standing.received, standing.round, dropped_},
               *link_, expected_.has_value());
}

void Handshake::hear_greeting() {
  if (!fill(std::as_writable_bytes(std::span(&envelope_, 1)), 0)) return;
  if (envelope_.magic != Envelope::kMagic || envelope_.size > Envelope::kLargest) {
    state_ = fail("what it says is not a greeting");
    return;
  }
  heard_.resize(envelope_.size);
  if (!fill(heard_, sizeof envelope_)) return;
  auto greeting = unseal(envelope_, heard_, *link_, expected_.has_value(), office_.self.job);
  if (greeting.ok()) {
    theirs_ = std::move(greeting).value();
    return;
  }
  trouble_ = greeting.error().message();
  refusing_ = greeting.error().kind() == ErrorKind::excluded;
  if (!refusing_) state_ = State::failed;
}

/// Reads the part that starts `offset` bytes into the link, and no further. True once it is whole.
bool Handshake::fill(std::span<std::byte> part, std::size_t offset) {
  if (read_ < offset + part.size()) read_ += link_->read(part.subspan(read_ - offset));
  return read_ >= offset + part.size();
}

bool Handshake::flush() {
  if (written_ < said_.size()) written_ += link_->write(std::span(said_).subspan(written_), {});
  return written_ == said_.size();
}

Handshake::State Handshake::fail(std::string trouble) {
  trouble_ = std::move(trouble);
  return State::failed;
}

}  // namespace standfast::channel
