#include "channel/conversation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <limits>

#include "base/check.hpp"

namespace standfast::channel {
namespace {

constexpr std::size_t kMostOwed = 256 * limits::kKiB;    // More is acknowledged at once.
constexpr std::size_t kSmallestLoan = 8 * limits::kKiB;  // Less is quicker to copy.
constexpr std::size_t kTurnBytes = 4 * limits::kMiB;     // After so many, other peers are served.

}  // namespace

bool Conversation::lead(std::unique_ptr<transport::Link> link, const Standing& theirs) {
  if (!outbound_.acknowledge(theirs.received)) {
    trouble_ = "it claims bytes that were never sent";
    return false;
  }
  outbound_.rewind(outbound_.acknowledged());
  inbound_.restart(inbound_.received());
  resume_ = {std::max(highest_round_, theirs.round) + 1, outbound_.acknowledged(),
             inbound_.received()};
  adopt(std::move(link), resume_.round, self_);
  resume_left_ = sizeof resume_;
  return true;
}

bool Conversation::follow(std::unique_ptr<transport::Link> link, const Resume& resume) {
  if (closed_ || (link_ && std::pair(resume.round, peer_) < precedence_) ||
      !outbound_.keeps(resume.received) || before(inbound_.received(), resume.start)) {
    return false;
  }
  outbound_.rewind(resume.received);
  inbound_.restart(resume.start);
  adopt(std::move(link), resume.round, peer_);
  return true;
}

void Conversation::adopt(std::unique_ptr<transport::Link> link, std::uint64_t round,
                         PeerId dialler) {
  link_ = std::move(link);
  if (!link_->gathers()) reclaim();
  precedence_ = {round, dialler};
  highest_round_ = std::max(highest_round_, round);
  resume_left_ = 0;
  blocked_ = false;
}

Header Conversation::stamp(Header::Kind kind, std::size_t size) {
  SF_CHECK(size <= std::numeric_limits<std::uint32_t>::max());
  owed_ = 0;
  overdue_ = false;
  return {kind, static_cast<std::uint32_t>(size), inbound_.taken()};
}

void Conversation::send(std::span<const std::byte> head, std::span<const std::byte> body,
                        bool lent) {
  if (closed_) return;
  lent = lent && body.size() >= kSmallestLoan && link_ && link_->gathers();
  outbound_.append(stamp(Header::Kind::frame, head.size() + body.size()), head, body, lent);
  prompted_ = false;
}

void Conversation::prompt() {
  if (backlog() == 0 || std::exchange(prompted_, true)) return;
  outbound_.append(stamp(Header::Kind::prompt));
}

void Conversation::flush() {
  if (!link_ || blocked_) return;
  if (resume_left_ != 0) {
    resume_left_ -= link_->write(std::as_bytes(std::span(&resume_, 1)).last(resume_left_), {});
    blocked_ = resume_left_ != 0;
  }
  if (blocked_ || outbound_.all_written()) return;
  if (outbound_.has_loans()) {
    write_with_loans();
  } else {
    const auto [first, second] = outbound_.unwritten();
    outbound_.wrote(link_->write(first, second));
  }
  blocked_ = !outbound_.all_written();
}

void Conversation::write_with_loans() {
  std::array<Outbound::Piece, transport::Link::kPieces> room;
  for (std::size_t left = 0; left == 0 && !outbound_.all_written();) {
    const auto pieces = outbound_.unwritten(room);
    for (const Outbound::Piece piece : pieces) left += piece.size();
    const std::size_t taken = link_->write_pieces(pieces);
    outbound_.wrote(taken);
    left -= taken;
  }
}

Conversation::Reading Conversation::read(const Deliver& deliver, const Place& place) {
  blocked_ = false;
  for (std::size_t total = 0; link_;) {
    if (total >= kTurnBytes) return Reading::unfinished;
    const auto room = inbound_.room();
    const std::size_t got = link_->read(room);
    inbound_.filled(got);
    total += got;
    if (const Reading reading = hand_on(deliver); reading != Reading::drained) return reading;
    if (place && !closed_) divert(place);
    if (got < room.size()) break;
  }
  if (!link_ || !link_->condition().over()) return Reading::drained;
  trouble_ = link_->condition().trouble;
  link_.reset();
  return Reading::lost;
}

Conversation::Reading Conversation::hand_on(const Deliver& deliver) {
  bool asked = false;
  while (!closed_) {
    const auto header = inbound_.header();
    if (!header) break;
    if (!acceptable(*header)) return Reading::broken;
    const auto frame = inbound_.take(*header);
    if (!frame) break;
    if (header->kind == Header::Kind::shun) return Reading::shunned;
    asked = asked || header->kind == Header::Kind::prompt;
    peer_left_ = header->kind == Header::Kind::farewell;
    if (header->kind == Header::Kind::frame) {
      owed_ += header->length();
      if (deliver) deliver(peer_, *frame);
    }
  }
  if (owed_ >= (asked ? 1 : kMostOwed)) outbound_.append(stamp(Header::Kind::receipt));
  return Reading::drained;
}

void Conversation::divert(const Place& place) {
  const auto header = inbound_.header();
  if (!header || header->kind != Header::Kind::frame) return;
  const auto head = inbound_.divertible(*header);
  if (auto body = head ? place(peer_, *head, header->size - head->size()) : nullptr)
    inbound_.divert(*header, std::move(body));
}

bool Conversation::acceptable(const Header& header) {
  if (header.size > largest_frame_) {
    trouble_ = fmt::format("it sent a frame of {} bytes, and the limit is {}", header.size,
                           largest_frame_);
    return false;
  }
  if (header.kind > Header::Kind::shun || !outbound_.acknowledge(header.delivered)) {
    trouble_ = "it sent a malformed frame";
    return false;
  }
  return true;
}

void Conversation::tick() {
  if (overdue_) outbound_.append(stamp(Header::Kind::receipt));
  overdue_ = owed_ != 0;
}

void Conversation::tidy() {
  if (closed_) {
    inbound_ = {};
  } else {
    inbound_.tidy();
    outbound_.tidy();
  }
}

void Conversation::close(Header::Kind last_word) {
  // What is queued goes out before a farewell, and is forgotten for a peer that is dropped.
  if (link_ && (last_word == Header::Kind::farewell || outbound_.all_written())) {
    outbound_.append(stamp(last_word));
    blocked_ = false;
    flush();
  }
  link_.reset();
  outbound_ = {};  // The inbound stream may hold a frame that is being delivered.
  owed_ = 0;
  overdue_ = false;
  closed_ = true;
}

}  // namespace standfast::channel
