#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "channel/conversation.hpp"
#include "channel/dialler.hpp"
#include "channel/handshake.hpp"

namespace standfast::channel {

/// Calls one of a Listener's functions, if it is set.
template <typename Function, typename... Arguments>
void tell(const Function& function, const Arguments&... arguments) {
  if (function) function(arguments...);
}

/// Every peer that a switchboard knows: it finds each a link, and serves that link.
class Directory {
 public:
  /// Frames have been found with no link. Only their progress ends this, since a path that loses
  /// large packets still lets links be made.
  struct Wait {
    Instant since;
    Position acknowledged = 0;
    int links = 0;  ///< That were made in the meantime.
  };
  struct Peer {
    PeerId id;
    Conversation conversation;
    Dialler dialler{};
    std::string name{};  ///< Once it has said it.
    std::optional<Wait> wait{};
    bool touched = false;     ///< It is listed for the next flush.
    bool unfinished = false;  ///< It has more to read.
  };

  Directory(Office& office, const Switchboard::Listener& listener, Duration patience,
            std::size_t largest_frame)
      : office_(office), listener_(listener), patience_(patience), largest_frame_(largest_frame) {}

  void set_patience(Duration patience) { patience_ = patience; }

  /// Entries last, so that one who was dropped stays so.
  Peer& operator[](PeerId id);
  [[nodiscard]] const Peer* find(PeerId id) const;
  [[nodiscard]] auto begin() { return peers_.begin(); }
  [[nodiscard]] auto end() { return peers_.end(); }

  /// It may have something to write.
  void touch(Peer& peer);
  void flush();

  /// Offers the peer that dialled it a link whose handshake is done.
  void answer(Handshake& handshake);
  /// Dials, reports who is out of reach, and reads on. True if it should be called again shortly.
  bool advance(Instant now);

  static void drop(Peer& peer);
  /// The peer has dropped us.
  void shunned_by(Peer& peer);

 private:
  void dial(Peer& peer, Instant now);
  void connected(Peer& peer, const Greeting& greeting);
  void serve(Peer& peer);
  void expel(Peer& peer);
  void watch(Peer& peer, Instant now);

  Office& office_;
  const Switchboard::Listener& listener_;
  Duration patience_;
  std::size_t largest_frame_;
  std::map<PeerId, Peer> peers_;
  std::vector<Peer*> touched_;
};

}  // namespace standfast::channel
