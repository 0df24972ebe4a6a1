#include "transport/tcp/link.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>
#include <utility>

#include "transport/tcp/key.hpp"
#include "transport/tcp/sockets.hpp"
#include "transport/tcp/tls.hpp"

namespace standfast::transport::tcp {
namespace {

// The preamble never changes, so that any two versions get as far as comparing protocols. Its line
// break makes a server of a text protocol answer.
constexpr std::string_view kMagic = "standfast\r\n";
constexpr std::size_t kNonceBytes = 16;
constexpr std::size_t kPreambleBytes = kMagic.size() + 1 + kNonceBytes;

// A link whose repeated packets go unanswered for so long is reset.
constexpr Duration kLongestSilence = std::chrono::milliseconds(500);

constexpr const char* kClosed = "the other end closed the connection";

std::string reason(int code) { return std::generic_category().message(code); }

std::string_view describe(Credentials::Kind kind) {
  switch (kind) {
    case Credentials::Kind::key:
      return "an agent with a key";
    case Credentials::Kind::certificates:
      return "an agent with certificates";
    case Credentials::Kind::token:
      return "a rank without --encrypt";
    case Credentials::Kind::encrypted:
      return "a rank with --encrypt";
  }
  return "of an unknown kind";
}

}  // namespace

Link::Link(os::Fd socket, bool dialled, const wire::Address& remote, Credentials& credentials,
           Poller& poller)
    : socket_(std::move(socket)),
      dialled_(dialled),
      credentials_(credentials),
      poller_(poller),
      awaits_room_(dialled) {
  if (socket_.valid() &&
      poller_.watch(socket_.get(), *this, dialled ? EPOLLIN | EPOLLOUT : EPOLLIN)) {
    tune(socket_.get());
  } else {
    end(reason(errno));
  }
  condition_.remote = remote.text();
}

Link::~Link() {
  poller_.forget(socket_.get(), *this);
  if (!poller_.inherited()) ::shutdown(socket_.get(), SHUT_RDWR);  // A child may have a copy.
}

void Link::on_ready() {
  if (condition_.stage < Stage::open) advance();
  if (const auto call = notice) call();  // A copy, since it may destroy this link.
}

void Link::advance() {
  expect_delivery();
  if (dialled_ && ours_.empty() && !send_preamble()) return;
  if (theirs_.size() < kPreambleBytes && !(receive_preamble() && accept_preamble())) return;
  if (tls_ && !tls_->shake_hands()) {
    await_room(tls_->halt() == Tls::Halt::output);
    after_tls();
    return;
  }
  await_room(false);
  condition_.stage = Stage::open;
}

/// A new socket has room for all of it.
bool Link::send_preamble() {
  ours_ = std::string(kMagic) + static_cast<char>(credentials_.kind()) + random_bytes(kNonceBytes);
  if (send_some(socket_.get(), std::as_bytes(std::span(ours_))) != std::ssize(ours_)) {
    end(reason(errno));
    return false;
  }
  condition_.stage = Stage::securing;
  await_room(false);
  return true;
}

bool Link::receive_preamble() {
  const std::size_t had = theirs_.size();
  theirs_.resize(kPreambleBytes);
  theirs_.resize(had + receive(std::as_writable_bytes(std::span(theirs_).subspan(had))));
  // Our own comes back from an echo, and from a socket that the kernel connected to itself.
  if (!kMagic.starts_with(std::string_view(theirs_).substr(0, kMagic.size())) ||
      (dialled_ && theirs_ == ours_)) {
    end("what answers there is not Standfast");
    return false;
  }
  return theirs_.size() == kPreambleBytes;
}

bool Link::accept_preamble() {
  if (!dialled_ && !send_preamble()) return false;
  const auto kind = static_cast<Credentials::Kind>(theirs_[kMagic.size()]);
  if (kind != credentials_.kind()) {
    end(fmt::format("it is {}, and this is {}", describe(kind), describe(credentials_.kind())),
        Stage::refused);
    return false;
  }
  if (kind == Credentials::Kind::token) return true;
  auto context = credentials_.tls();
  if (!context.ok()) {
    end(context.error().message(), Stage::refused);
    return false;
  }
  tls_ = std::make_unique<Tls>(std::move(context).value(), socket_.get(), dialled_);
  return true;
}

std::size_t Link::receive(std::span<std::byte> into) {
  const std::ptrdiff_t got = receive_some(socket_.get(), into);
  if (got > 0) return static_cast<std::size_t>(got);
  if (got == 0 || errno != EAGAIN) end(got == 0 ? kClosed : reason(errno));
  return 0;
}

std::size_t Link::read(std::span<std::byte> into) {
  if (condition_.stage != Stage::open || into.empty()) return 0;
  if (!tls_) return receive(into);
  const std::size_t got = tls_->read(into);
  accepted_ = accepted_ || got > 0;
  if (got < into.size()) after_tls();
  return got;
}

std::size_t Link::write(std::span<const std::byte> first, std::span<const std::byte> second) {
  return write_pieces(
      std::span<const Piece>(std::array{first, second}).first(second.empty() ? 1 : 2));
}

std::size_t Link::write_pieces(std::span<const Piece> pieces) {
  if (condition_.stage != Stage::open || poller_.inherited()) return 0;
  std::size_t offered = 0;
  std::size_t taken = 0;
  for (const Piece piece : pieces) {
    if (tls_ && taken == offered) taken += tls_->write(piece);
    offered += piece.size();
  }
  // An error is left for `read` to find, after the bytes that came before it.
  if (!tls_) taken = std::max<std::ptrdiff_t>(send_some(socket_.get(), pieces), 0);
  if (tls_ && taken < offered) after_tls();
  await_room(taken < offered);
  expect_delivery();
  return taken;
}

/// In TLS 1.3 the dialling end learns that its certificate was refused only when it reads.
void Link::after_tls() {
  if (tls_->halt() == Tls::Halt::ended) end(kClosed);
  if (tls_->halt() != Tls::Halt::failed) return;
  if (accepted_) return end("TLS failed: " + tls_->trouble());
  const bool certificates = credentials_.kind() == Credentials::Kind::certificates;
  end(fmt::format(
          "{} (TLS: {})",
          certificates ? "one end does not accept the other's certificate" : "it has another key",
          tls_->trouble()),
      Stage::refused);
}

std::string Link::token(std::string_view claim) const {
  return credentials_.sign((dialled_ ? ours_ + theirs_ : theirs_ + ours_).append(claim));
}

void Link::expect_delivery() {
  if (!std::exchange(attended_, true)) poller_.attend(*this);
}

bool Link::on_checkup(Instant now) {
  const Delivery delivery = delivery_of(socket_.get());
  // The silence counts from before the packets left, if the link was idle then.
  silent_since_ = delivery.silence ? std::optional(silent_since_.value_or(now)) : std::nullopt;
  if (delivery.silence && std::min(*delivery.silence, now - *silent_since_) >= kLongestSilence) {
    abort_connection(socket_.get());
    end("its machine has stopped answering");
  }
  attended_ = !delivery.complete;
  return attended_;
}

void Link::reset() {
  abort_connection(socket_.get());
  end(reason(ECONNRESET));
}

void Link::await_room(bool wanted) {
  if (std::exchange(awaits_room_, wanted) == wanted) return;
  poller_.change(socket_.get(), *this, wanted ? EPOLLIN | EPOLLOUT : EPOLLIN);
}

/// The socket stays ready from here on, so that the owner gets its notice.
void Link::end(std::string trouble, Stage stage) {
  if (condition_.over()) return;
  condition_.stage = stage;
  condition_.trouble = std::move(trouble);
  ::shutdown(socket_.get(), SHUT_RDWR);
}

}  // namespace standfast::transport::tcp
