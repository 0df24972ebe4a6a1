// What is said on a link before it carries records. How the bytes are split must not matter.

#include <sys/socket.h>

#include <array>
#include <tuple>

#include "channel/handshake.hpp"
#include "fed_link.hpp"
#include "script.hpp"
#include "transport/fabric/tether.hpp"
#include "transport/tcp/link.hpp"

namespace standfast::fuzz {
namespace {

using channel::Handshake;
using channel::PeerId;
using Stage = transport::Link::Stage;

constexpr PeerId kSelf{1};
constexpr PeerId kPeer{2};

/// The outcome, its reason, the reply, and after a success the bytes that are left for records.
auto shake_hands(std::string_view input, bool dials, std::size_t piece) {
  channel::Office office{
      {kSelf, "job", "host a"}, nullptr, [](PeerId) { return channel::Standing{}; }};
  auto owned = std::make_unique<FedLink>();
  FedLink& link = *owned;
  Handshake handshake(office, std::move(owned), dials ? std::optional(kPeer) : std::nullopt, {});
  for (Script script(input); !script.rest().empty(); handshake.advance())
    link.feed(script.take(piece));
  link.reset();
  const Handshake::State state = handshake.advance();
  SF_CHECK(state != Handshake::State::waiting);

  const auto is_printable = [](char letter) { return letter >= ' ' && letter <= '~'; };
  SF_CHECK(handshake.trouble().size() < 512);
  SF_CHECK(std::ranges::all_of(handshake.trouble(), is_printable));
  const bool done = state == Handshake::State::done;
  if (done) {
    const channel::Greeting& theirs = handshake.theirs();
    SF_CHECK(theirs.job == "job" && theirs.token == "proof" && theirs.from != PeerId{});
    SF_CHECK(dials ? theirs.from == kPeer : theirs.to == kSelf);
    SF_CHECK(std::ranges::all_of(theirs.name, is_printable));
  }
  return std::tuple(state, handshake.trouble(), link.written, done ? link.unread : "");
}

bool read_greeting(std::string_view input) {
  Script script(input);
  const auto choice = script.next<std::uint8_t>();
  const bool dials = choice % 2 == 1;
  const auto outcome = shake_hands(script.rest(), dials, input.size());
  SF_CHECK(shake_hands(script.rest(), dials, 1 + (choice / 2)) == outcome);
  return std::get<0>(outcome) == Handshake::State::done;
}

Seeds sow_greetings() {
  const channel::Greeting greeting{kPeer, kSelf, "job", std::string(120, 'b')};
  const std::string said = text_of(channel::seal(greeting, FedLink(), true));
  return {'\0' + said + image_of(channel::Resume{}) + "records", '\1' + said + "records"};
}

const Parser kGreeting{"greeting", read_greeting, sow_greetings};

constexpr std::string_view kOpening = "standfast\r\nt";  // A nonce of 16 bytes follows.

bool read_preamble(std::string_view input) {
  namespace tcp = transport::tcp;
  static const auto only_poller = tcp::Poller::open().value();
  std::array<int, 2> ends{};
  SF_CHECK(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0);
  const os::Fd theirs(ends[1]);
  tcp::Credentials credentials = tcp::Credentials::from_secret("secret", false);
  const tcp::Link link(os::Fd(ends[0]), false, {"input", 0}, credentials, *only_poller);

  Script script(input);
  const std::size_t piece = 1 + script.next<std::uint8_t>();
  const bool valid =
      script.rest().starts_with(kOpening) && script.rest().size() >= kOpening.size() + 16;
  while (!script.rest().empty() && link.condition().stage < Stage::open) {
    os::write_all(theirs.get(), script.take(piece)).value();
    only_poller->poll({});
  }
  SF_CHECK((link.condition().stage == Stage::open) == valid);
  return valid;
}

const Parser kPreamble{"tcp-preamble", read_preamble,
                       [] { return Seeds{'\3' + std::string(kOpening) + "0123456789abcdef"}; }};

using transport::fabric::Note;
using transport::fabric::Tether;

/// The notes as they would be sent on, and whether the link has lasted.
std::pair<std::string, bool> echo_notes(std::string_view input, std::size_t piece) {
  auto owned = std::make_unique<FedLink>();
  FedLink& link = *owned;
  Tether tether(std::move(owned));
  for (Script script(input); !script.rest().empty() && !link.condition().over();) {
    link.feed(script.take(piece));
    while (const std::optional<Note> note = tether.next()) {
      SF_CHECK(note->kind <= Note::Kind::dozing);
      tether.send(*note);
    }
  }
  return {link.written, !link.condition().over()};
}

bool read_notes(std::string_view input) {
  Script script(input);
  const std::size_t piece = 1 + script.next<std::uint8_t>();
  const auto [sent, lasted] = echo_notes(script.rest(), input.size());
  SF_CHECK(echo_notes(script.rest(), piece) == std::pair(sent, lasted));
  SF_CHECK(echo_notes(sent, piece) == std::pair(sent, true));
  return lasted && !sent.empty();
}

Seeds sow_notes() {
  Tether tether(std::make_unique<FedLink>());
  tether.send({Note::Kind::hello, 0, "prooftcp"});
  tether.send({Note::Kind::card, 7, std::string(512, 'e')});
  tether.send({Note::Kind::made, 3});
  tether.send({Note::Kind::dozing, 2});
  return {'\7' + static_cast<FedLink&>(tether.link()).written};
}

const Parser kNotes{"fabric-notes", read_notes, sow_notes};

}  // namespace
}  // namespace standfast::fuzz
