#include "transport/fabric/link.hpp"

#include <fmt/core.h>
#include <openssl/crypto.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "base/try.hpp"
#include "transport/fabric/medium.hpp"

namespace standfast::transport::fabric {
namespace {

// For the last messages of an end that has hung up.
constexpr Duration kPartingDeadline = std::chrono::milliseconds(200);

Error refusal(std::string reason) { return {ErrorKind::excluded, std::move(reason)}; }

}  // namespace

Link::Link(Medium& medium, std::unique_ptr<transport::Link> tether, bool dialled)
    : medium_(medium),
      dialled_(dialled),
      key_(medium.enrol(*this)),
      condition_(tether->condition()) {
  if (condition_.over()) return;
  tether_.emplace(std::move(tether)).link().notice = [this] {
    tugged_ = true;
    medium_.attend_to(key_);
  };
}

Link::~Link() {
  if (is_open() && tether_) {
    static_cast<void>(stream_->flush());
    tether_->send({Note::Kind::made, stream_->sent()});
  }
  medium_.forget(key_);
}

std::string Link::token(std::string_view claim) const {
  return medium_.credentials().sign(std::string(salt_).append(claim));
}

std::string Link::proof(bool of_dialler) const {
  return tether_->link().token(of_dialler ? "fabric dialler" : "fabric listener");
}

void Link::listen() {
  const Condition& tether = tether_->link().condition();
  if (tether.stage == Stage::open && salt_.empty()) {
    salt_ = tether_->link().token("fabric salt");
    tether_->send({Note::Kind::hello, 0, proof(dialled_) + medium_.provider().name()});
  }
  if (!is_open() && !tether.over()) condition_.stage = std::min(tether.stage, Stage::securing);
  tether_->flush();
  while (const std::optional<Note> note = tether_->next()) {
    if (const Status heard = hear(*note); !heard.ok()) {
      const bool refused = heard.error().kind() == ErrorKind::excluded;
      return end(heard.error().message(), refused ? Stage::refused : Stage::ended);
    }
  }
  if (!tether.over()) return;
  if (!is_open()) return end(tether.trouble, tether.stage);
  parting_ = tether.trouble;
  tether_.reset();
}

Status Link::hear(const Note& note) {
  if (!greeted_) return hear_hello(note);
  if (!is_open()) return hear_card(note);
  if (note.kind == Note::Kind::dozing) {
    dozes_at_ = note.number;
  } else {
    expected_ = note.number;
    dozing_ = false;
  }
  return {};
}

Status Link::hear_hello(const Note& hello) {
  const std::string wanted = proof(!dialled_);
  if (hello.kind != Note::Kind::hello || hello.text.size() < wanted.size() ||
      ::CRYPTO_memcmp(hello.text.data(), wanted.data(), wanted.size()) != 0) {
    return refusal("it has another key");
  }
  const std::string theirs = hello.text.substr(wanted.size());
  if (const std::string ours = medium_.provider().name(); theirs != ours) {
    return refusal(fmt::format(
        "its libfabric provider is {}, and this one's is {}; give all hosts one FI_PROVIDER",
        theirs, ours));
  }
  greeted_ = true;
  if (!dialled_) return {};
  SF_TRY(make_stream());
  SF_TRY(stream_->endpoint().prepare_to_dial());
  show_card();
  return {};
}

Status Link::hear_card(const Note& card) {
  if (card.kind != Note::Kind::card) return Error(ErrorKind::system, "it names no endpoint");
  if (!dialled_) SF_TRY(make_stream());
  SF_TRY(stream_->aim(card.text, Key{card.number}));
  if (!dialled_) show_card();
  condition_.stage = Stage::open;
  news_ = true;
  return {};
}

Status Link::make_stream() {
  auto endpoint = medium_.endpoint();
  SF_TRY(endpoint);
  stream_.emplace(std::move(endpoint).value(), key_);
  return {};
}

void Link::show_card() {
  tether_->send({Note::Kind::card, number(key_), stream_->endpoint().name()});
}

void Link::receive(Buffer* message) {
  if (const Status taken = stream_->receive(message); !taken.ok())
    return end(taken.error().message());
  news_ = news_ || stream_->readable() || (blocked_ && stream_->writable());
  medium_.attend_to(key_);
}

std::size_t Link::read(std::span<std::byte> into) {
  if (!is_open()) return 0;
  const std::size_t got = stream_->read(into);
  flush();
  return got;
}

std::size_t Link::write(std::span<const std::byte> first, std::span<const std::byte> second) {
  if (!is_open() || !tether_) return 0;
  const std::size_t taken = stream_->write(first, second);
  blocked_ = taken < first.size() + second.size();
  flush();
  medium_.stir();
  return taken;
}

void Link::flush() {
  if (tether_) {
    if (const Status flushed = stream_->flush(); !flushed.ok())
      return give_up(flushed.error().message());
    if (dozes_at_ && stream_->made() > *dozes_at_) tell();
  }
  if (restless()) medium_.attend_to(key_);
}

void Link::tell() {
  dozes_at_.reset();
  tether_->send({Note::Kind::made, told_ = stream_->made()});
}

bool Link::attend(Instant now) {
  if (std::exchange(tugged_, false) && tether_) listen();
  if (is_open()) flush();
  if (is_open()) keep_deadlines(now);
  return std::exchange(news_, false);
}

bool Link::restless() const {
  return is_open() &&
         (!tether_ || stream_->sent() < stream_->made() || stream_->received() < expected_);
}

/// Only the receiver can tell lost messages from those that a busy process has not looked at.
void Link::keep_deadlines(Instant now) {
  const Duration unheard = receiving_.measure(now, stream_->received(), expected_);
  if (!tether_) {
    const bool complete = stream_->received() >= expected_ || unheard >= kPartingDeadline;
    if (complete && !stream_->readable()) end(parting_);
    return;
  }
  // The first message may have to wait for the provider to connect.
  const Duration deadline = medium_.deadline() / (stream_->received() == 0 ? 1 : 3);
  const bool refused = sending_.measure(now, stream_->sent(), stream_->made()) >= deadline;
  if (!refused && unheard < deadline) return;
  give_up(fmt::format("libfabric has {} a message for {}", refused ? "refused" : "not delivered",
                      name_duration(deadline)));
}

/// A stream that has come to rest says how far it got. That also has the tether find a cut.
void Link::check_up() {
  if (!is_open() || !tether_) return;
  if (std::exchange(checked_, stream_->made()) == stream_->made() && told_ != checked_) tell();
}

void Link::doze() {
  if (!is_open() || stream_->endpoint().fd() >= 0 || restless() || std::exchange(dozing_, true))
    return;
  tether_->send({Note::Kind::dozing, stream_->received()});
}

void Link::reset() {
  if (tether_) tether_->link().reset();
  end(tether_ ? tether_->link().condition().trouble : parting_);
}

void Link::give_up(std::string trouble) {
  if (is_open() && tether_) stream_->endpoint().complain(stream_->peer(), trouble);
  end(std::move(trouble));
}

void Link::end(std::string trouble, Stage stage) {
  if (condition_.over()) return;
  condition_.stage = stage;
  condition_.trouble = std::move(trouble);
  stream_.reset();
  tether_.reset();
  news_ = true;
  medium_.attend_to(key_);
  medium_.stir();
}

Duration Link::Stall::measure(Instant now, std::uint64_t count, std::uint64_t goal) {
  if (std::exchange(count_, count) != count || count >= goal) since_.reset();
  if (count < goal && !since_) since_ = now;
  return now - since_.value_or(now);
}

}  // namespace standfast::transport::fabric
