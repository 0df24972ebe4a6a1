#include "channel/switchboard.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <list>
#include <utility>

#include "base/text.hpp"
#include "channel/directory.hpp"
#include "channel/lobby.hpp"

namespace standfast::channel {
namespace {

using namespace std::chrono_literals;

constexpr Duration kTick = 100ms;         // A frame is acknowledged within two.
constexpr Duration kDiallingTick = 20ms;  // How exactly the deadlines of attempts are kept.
constexpr Duration kTidyPeriod = 1s;

struct Call {
  wire::Address address;
  std::optional<Handshake> handshake{};
};

}  // namespace

/// The part of a switchboard that runs on time.
class Switchboard::Parts {
 public:
  Parts(Identity self, std::unique_ptr<transport::Medium> medium, Duration patience,
        std::size_t largest_frame, Listener listener)
      : office{std::move(self), std::move(medium),
               [this](PeerId id) {
                 const Directory::Peer* peer = directory.find(id);
                 return peer != nullptr ? peer->conversation.standing() : Standing{};
               }},
        directory(office, listener_, patience, largest_frame),
        listener_(std::move(listener)),
        patience_(patience) {}

  void set_patience(Duration patience) { directory.set_patience(patience_ = patience); }

  bool poll(Instant now) {
    polling_ = true;
    const transport::Medium::News news = office.medium->poll(now);
    const bool was_starved = lobby_.starved();
    const bool admitted = lobby_.admit(office, now);
    const bool worked = news.links || admitted || office.due;
    if (office.due || admitted || news.alarm || lobby_.starved() != was_starved ||
        now >= next_tick_) {
      keep_house(now);
    }
    polling_ = false;
    flush();
    return worked;
  }

  void flush() {
    directory.flush();
    ring_if_due();
  }

  void ring_if_due() {
    if (office.due && !polling_ && !std::exchange(rung_, true)) office.medium->wake_in(0s);
  }

  Office office;
  Directory directory;
  std::list<Call> calls;
  std::vector<Bytes> own_frames;

 private:
  void keep_house(Instant now) {
    office.due = rung_ = false;
    for (Handshake& guest : lobby_.advance(now)) {
      if (guest.advance() == Handshake::State::done) {
        directory.answer(guest);
      } else {
        tell(listener_.turned_away,
             fmt::format("turned {} away: {}", guest.remote(), guest.trouble()));
      }
    }
    // The listener may add to both.
    for (const Bytes& frame : std::exchange(own_frames, {})) {
      tell(listener_.frame, office.self.id, std::span(frame));
    }
    std::list<Call> pending = std::exchange(calls, {});
    for (auto call = pending.begin(); call != pending.end();) {
      call = conclude(*call, now) ? pending.erase(call) : std::next(call);
    }
    calls.splice(calls.begin(), pending);

    const bool dialling = directory.advance(now);
    if (now >= next_tick_) tick(now);
    if (dialling || !calls.empty() || lobby_.starved()) office.medium->wake_in(kDiallingTick);
  }

  void tick(Instant now) {
    next_tick_ = now + std::min(kTick, patience_ / 20);
    const bool tidying = now >= next_tidying_;
    if (tidying) next_tidying_ = now + kTidyPeriod;
    for (auto& [id, peer] : directory) {
      peer.conversation.tick();
      if (tidying) peer.conversation.tidy();
      directory.touch(peer);
    }
  }

  /// True once the listener has been told how it went.
  bool conclude(Call& call, Instant now) {
    if (!call.handshake) {
      call.handshake.emplace(office, office.medium->dial(call.address), PeerId{}, now);
    }
    const Handshake::State state = call.handshake->advance();
    if (state == Handshake::State::waiting) {
      if (now - call.handshake->began() < patience_) return false;
      miss(call, ErrorKind::timeout, "no answer in " + name_duration(patience_));
    } else if (state == Handshake::State::done) {
      meet(call);
    } else {
      miss(call, state == Handshake::State::refused ? ErrorKind::excluded : ErrorKind::peer_failed,
           call.handshake->trouble());
    }
    return true;
  }

  void meet(const Call& call) {
    const Greeting& theirs = call.handshake->theirs();
    Directory::Peer& peer = directory[theirs.from];
    if (theirs.dropped) directory.shunned_by(peer);
    if (peer.conversation.closed()) {
      return miss(call, ErrorKind::peer_failed, "this end has parted with " + theirs.name);
    }
    peer.dialler.prefer(call.address);
    tell(listener_.met, call.address, peer.id);
  }

  void miss(const Call& call, ErrorKind kind, const std::string& why) const {
    tell(listener_.missed, call.address, Error(kind, call.address.text() + ": " + why),
         kind == ErrorKind::excluded);
  }

  Listener listener_;
  Duration patience_;
  Lobby lobby_;
  Instant next_tick_ = Instant::min();
  Instant next_tidying_ = Instant::min();
  bool polling_ = false;
  bool rung_ = false;  ///< The alarm is set to go off at once.
};

Switchboard::Switchboard(Identity self, std::unique_ptr<transport::Medium> medium,
                         Duration patience, std::size_t largest_frame, Listener listener)
    : parts_(std::make_unique<Parts>(std::move(self), std::move(medium), patience, largest_frame,
                                     std::move(listener))) {}

Switchboard::~Switchboard() {
  for (auto& [id, peer] : parts_->directory) peer.conversation.close(Header::Kind::farewell);
}

void Switchboard::set_patience(Duration patience) { parts_->set_patience(patience); }

void Switchboard::introduce(PeerId peer, const std::vector<wire::Address>& addresses) {
  Directory::Peer& entry = parts_->directory[peer];
  entry.dialler.set(addresses);
  if (entry.conversation.wants_link()) parts_->office.due = true;
  parts_->ring_if_due();
}

void Switchboard::call(const wire::Address& address) {
  parts_->calls.emplace_back().address = address;
  parts_->office.due = true;
  parts_->ring_if_due();
}

void Switchboard::drop(PeerId peer) { Directory::drop(parts_->directory[peer]); }

void Switchboard::send(PeerId peer, std::span<const std::byte> head,
                       std::span<const std::byte> body, bool lent) {
  if (peer == parts_->office.self.id) {
    Bytes& frame = parts_->own_frames.emplace_back(head.begin(), head.end());
    frame.insert(frame.end(), body.begin(), body.end());
    parts_->office.due = true;
    return;
  }
  Directory::Peer& entry = parts_->directory[peer];
  const bool wanted = entry.conversation.wants_link();
  entry.conversation.send(head, body, lent);
  parts_->directory.touch(entry);
  if (entry.conversation.wants_link() && !wanted) parts_->office.due = true;
}

void Switchboard::reclaim() {
  for (auto& [id, peer] : parts_->directory) peer.conversation.reclaim();
}

void Switchboard::flush() { parts_->flush(); }

bool Switchboard::poll(Instant now) { return parts_->poll(now); }

void Switchboard::doze() { parts_->office.medium->doze(); }

int Switchboard::fd() const { return parts_->office.medium->fd(); }

std::size_t Switchboard::backlog(PeerId peer) const {
  const Directory::Peer* entry = parts_->directory.find(peer);
  return entry != nullptr ? entry->conversation.backlog() : 0;
}

bool Switchboard::settled(std::optional<PeerId> peer) {
  bool all = parts_->own_frames.empty() || (peer && *peer != parts_->office.self.id);
  for (auto& [id, entry] : parts_->directory) {
    if (peer.value_or(id) != id || entry.conversation.backlog() == 0) continue;
    entry.conversation.prompt();
    parts_->directory.touch(entry);
    all = false;
  }
  parts_->flush();
  return all;
}

void Switchboard::reset_links() {
  for (auto& [id, peer] : parts_->directory) {
    if (transport::Link* link = peer.conversation.link()) link->reset();
  }
}

void Switchboard::renew() { parts_->office.medium->renew(); }

}  // namespace standfast::channel
