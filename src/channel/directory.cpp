#include "channel/directory.hpp"

#include <fmt/core.h>

#include <utility>

#include "base/text.hpp"

namespace standfast::channel {

Directory::Peer& Directory::operator[](PeerId id) {
  if (const auto found = peers_.find(id); found != peers_.end()) return found->second;
  return peers_.emplace(id, Peer{id, Conversation(office_.self.id, id, largest_frame_)})
      .first->second;
}

const Directory::Peer* Directory::find(PeerId id) const {
  const auto found = peers_.find(id);
  return found == peers_.end() ? nullptr : &found->second;
}

void Directory::touch(Peer& peer) {
  if (!std::exchange(peer.touched, true)) touched_.push_back(&peer);
}

void Directory::flush() {
  for (Peer* peer : touched_) {
    peer->touched = false;
    peer->conversation.flush();
  }
  touched_.clear();
}

void Directory::answer(Handshake& handshake) {
  Peer& peer = (*this)[handshake.theirs().from];
  if (peer.conversation.follow(handshake.take_link(), handshake.resume())) {
    connected(peer, handshake.theirs());
  }
}

bool Directory::advance(Instant now) {
  bool dialling = false;
  for (auto& [id, peer] : peers_) {
    if (peer.unfinished) serve(peer);
    if (peer.conversation.wants_link()) dial(peer, now);
    watch(peer, now);
    dialling = dialling || (peer.conversation.wants_link() && peer.dialler.has_addresses());
  }
  return dialling;
}

void Directory::dial(Peer& peer, Instant now) {
  const auto handshake = peer.dialler.advance(office_, peer.id, now);
  if (!handshake) return;
  const Greeting& theirs = handshake->theirs();
  peer.name = theirs.name;
  if (theirs.dropped) {
    shunned_by(peer);
  } else if (peer.conversation.lead(handshake->take_link(), {theirs.received, theirs.round})) {
    connected(peer, theirs);
  } else {
    expel(peer);
  }
}

void Directory::connected(Peer& peer, const Greeting& greeting) {
  peer.name = greeting.name;
  peer.dialler.stop();
  if (peer.wait) ++peer.wait->links;
  peer.conversation.link()->notice = [this, &peer] { serve(peer); };
  serve(peer);  // The link may hold bytes of which it has given notice already.
}

void Directory::serve(Peer& peer) {
  const Conversation::Reading reading = peer.conversation.read(listener_.frame, listener_.place);
  touch(peer);
  peer.unfinished = reading == Conversation::Reading::unfinished;
  if (reading != Conversation::Reading::drained) office_.due = true;
  if (reading == Conversation::Reading::shunned) shunned_by(peer);
  if (reading == Conversation::Reading::broken) expel(peer);
}

void Directory::watch(Peer& peer, Instant now) {
  const Conversation& conversation = peer.conversation;
  if (conversation.link() != nullptr || conversation.backlog() == 0) return;
  if (!peer.wait || peer.wait->acknowledged != conversation.acknowledged()) {
    peer.wait = Wait{now, conversation.acknowledged()};
  }
  if (now - peer.wait->since < patience_) return;

  std::string text = "no link for " + name_duration(patience_);
  if (!conversation.trouble().empty()) {
    text += fmt::format(" (the last one ended: {})", conversation.trouble());
  }
  peer.wait->since = now;
  if (peer.wait->links > 1) {  // One may just have been cut.
    peer.wait->links = 0;
    peer.dialler.pass_over();
  }
  tell(listener_.unreachable, peer.id,
       Error(peer.dialler.kept_waiting() ? ErrorKind::timeout : ErrorKind::peer_failed,
             text + ": " + peer.dialler.account()));
}

void Directory::drop(Peer& peer) {
  peer.conversation.close(Header::Kind::shun);
  peer.dialler = {};
}

void Directory::shunned_by(Peer& peer) {
  if (peer.conversation.closed()) return;
  drop(peer);
  tell(listener_.shunned, peer.id);
}

void Directory::expel(Peer& peer) {
  const std::string text =
      fmt::format("turned {} away: {}", peer.name, peer.conversation.trouble());
  drop(peer);
  tell(listener_.turned_away, text);
  tell(listener_.unreachable, peer.id, Error(ErrorKind::peer_failed, text));
}

}  // namespace standfast::channel
