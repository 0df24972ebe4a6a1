#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/time.hpp"
#include "channel/peer.hpp"
#include "standfast/error.hpp"
#include "transport/medium.hpp"
#include "wire/layout.hpp"

namespace standfast::channel {

/// Frames to and from any number of peers, each delivered once and in order for as long as both
/// ends live, whatever happens to the connections under it. Its owner lets one thread in at a time.
class Switchboard {
 public:
  struct Identity {
    PeerId id{};
    std::string job;   ///< A peer with another job or protocol is refused; both sides say why.
    std::string name;  ///< For messages: "host a", "rank 3".
  };
  /// Called only from `poll`. They may call anything but `poll`, and any may be empty.
  struct Listener {
    /// The bytes are aligned to 16, and last until it returns.
    std::function<void(PeerId, std::span<const std::byte>)> frame;
    /// A `call` has led to this peer, which may be ourselves. Frames may now be sent to it.
    std::function<void(const wire::Address&, PeerId)> met;
    /// A `call` has come to nothing. `final` if it was refused: wrong key, job or protocol.
    std::function<void(const wire::Address&, const Error&, bool final)> missed;
    /// Frames for the peer have been waiting for `patience` with no working link. The error lists
    /// every address and what came of it. Its kind is `timeout` if a connection stands unanswered,
    /// as one to a process that has not polled yet does, and else `peer_failed`. Repeated after
    /// each further `patience`; it goes on trying.
    std::function<void(PeerId, const Error&)> unreachable;
    /// The peer has `drop`ped us. Nothing more goes to it.
    std::function<void(PeerId)> shunned;
    /// A Standfast process with a wrong key, job or protocol was turned away. Not for junk.
    std::function<void(const std::string&)> turned_away;
    /// May be asked, with the first 16 bytes of a large frame, where so many more are to go. Unless
    /// it answers null, `frame` is given only those 16, once the rest is there. It must call
    /// nothing.
    std::function<std::shared_ptr<std::byte>(PeerId, std::span<const std::byte>, std::size_t)>
        place;
  };

  /// A peer that sends more than `largest_frame` is turned away, dropped and reported unreachable.
  Switchboard(Identity self, std::unique_ptr<transport::Medium> medium, Duration patience,
              std::size_t largest_frame, Listener listener);
  Switchboard(const Switchboard&) = delete;
  Switchboard& operator=(const Switchboard&) = delete;
  Switchboard(Switchboard&&) = delete;
  Switchboard& operator=(Switchboard&&) = delete;
  /// Writes and acknowledges what the links take at once. Wait for `settled` to lose nothing.
  ~Switchboard();

  void set_patience(Duration patience);

  /// Where the peer listens. The link is made on first use, by either end.
  void introduce(PeerId peer, const std::vector<wire::Address>& addresses);
  /// Finds out who listens at a numeric address: one attempt, ending in `met` or `missed`.
  void call(const wire::Address& address);
  /// Forgets what is queued, and turns the peer away for good.
  void drop(PeerId peer);

  /// Queues a copy of one frame, `head` and then `body`, for the next `flush` or `poll`.
  /// A body that is `lent` may not be copied, so it must stay as it is until `reclaim`, or until
  /// the peer has the frame. Even then it must stay readable.
  void send(PeerId peer, std::span<const std::byte> head, std::span<const std::byte> body = {},
            bool lent = false);
  /// Copies what it still needs of all that was lent.
  void reclaim();
  /// Writes what the links take now, with one system call for each.
  void flush();
  /// Accepts, connects, reads, writes and acknowledges what it can, without waiting. False if there
  /// was nothing to do. Call it when `fd` is readable, and at least every `patience` / 20.
  bool poll(Instant now);
  /// Comes between a `poll` and a sleep on `fd`.
  void doze();
  [[nodiscard]] int fd() const;  ///< Level-triggered: readable while `poll` has work.

  /// The bytes that are kept for the peer. `send` never refuses, so a caller bounds them by this.
  /// A peer that polls acknowledges at least every 256 KiB.
  [[nodiscard]] std::size_t backlog(PeerId peer) const;
  /// Whether the peer, or every peer that is not dropped, has had all frames handed to its
  /// listener. Asking prompts the acknowledgements.
  bool settled(std::optional<PeerId> peer = {});
  /// Resets every connection (RST), as a fault of the network would.
  void reset_links();
  /// Tells the medium that the job has a new view. No frame is lost.
  void renew();

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace standfast::channel
