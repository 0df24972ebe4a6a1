#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>

#include "channel/inbound.hpp"
#include "channel/outbound.hpp"
#include "channel/peer.hpp"
#include "transport/medium.hpp"

namespace standfast::channel {

/// Both streams between this end and one peer, and the link that carries them at present.
class Conversation {
 public:
  using Deliver = std::function<void(PeerId, std::span<const std::byte>)>;
  using Place =
      std::function<std::shared_ptr<std::byte>(PeerId, std::span<const std::byte>, std::size_t)>;
  enum class Reading : std::uint8_t {
    drained,
    unfinished,  ///< Other peers must have their turn. No notice will come for the rest.
    lost,        ///< The link has ended.
    shunned,
    broken,  ///< The peer does not keep to the protocol.
  };

  Conversation(PeerId self, PeerId peer, std::size_t largest_frame)
      : self_(self), peer_(peer), largest_frame_(largest_frame) {}

  [[nodiscard]] Standing standing() const { return {inbound_.received(), highest_round_, closed_}; }
  /// Commits to a link that this end dialled. False, with `trouble`, if `theirs` cannot be true.
  bool lead(std::unique_ptr<transport::Link> link, const Standing& theirs);
  /// Takes a link that the peer committed to, unless a later one has overtaken it.
  bool follow(std::unique_ptr<transport::Link> link, const Resume& resume);
  [[nodiscard]] transport::Link* link() const { return link_.get(); }

  /// If the body is `lent`, it may be read until `reclaim`.
  void send(std::span<const std::byte> head, std::span<const std::byte> body, bool lent);
  void reclaim() { outbound_.reclaim(); }
  /// Asks for a receipt, once for each frame.
  void prompt();
  void flush();
  /// After a notice. `deliver` may call anything but `read`, `lead`, `follow` and `tidy`.
  Reading read(const Deliver& deliver, const Place& place);

  /// Acknowledges what no frame has since the last call.
  void tick();
  void tidy();
  /// For good. The peer is told if the link takes that at once.
  void close(Header::Kind last_word);

  [[nodiscard]] bool closed() const { return closed_; }
  [[nodiscard]] std::size_t backlog() const { return outbound_.backlog(); }
  [[nodiscard]] Position acknowledged() const { return outbound_.acknowledged(); }
  /// A peer that does not know where we are relies on us to reopen a lost link.
  [[nodiscard]] bool wants_link() const {
    return !link_ && !closed_ && (backlog() != 0 || (highest_round_ != 0 && !peer_left_));
  }
  /// Why the last link ended, or what the peer did wrong.
  [[nodiscard]] const std::string& trouble() const { return trouble_; }

 private:
  void adopt(std::unique_ptr<transport::Link> link, std::uint64_t round, PeerId dialler);
  Header stamp(Header::Kind kind, std::size_t size = 0);
  void write_with_loans();
  Reading hand_on(const Deliver& deliver);
  void divert(const Place& place);
  bool acceptable(const Header& header);

  PeerId self_;
  PeerId peer_;
  std::size_t largest_frame_;
  Outbound outbound_;
  Inbound inbound_;

  std::unique_ptr<transport::Link> link_;
  std::pair<std::uint64_t, PeerId> precedence_;  ///< The link's round, and who dialled it.
  std::uint64_t highest_round_ = 0;
  Resume resume_;
  std::size_t resume_left_ = 0;  ///< Its bytes that have yet to be written.
  bool blocked_ = false;         ///< The link takes no more until its next notice.

  std::size_t owed_ = 0;  ///< Bytes of frames that were delivered and not acknowledged.
  bool overdue_ = false;  ///< They were owed at the last tick.
  bool prompted_ = false;
  bool peer_left_ = false;
  bool closed_ = false;
  std::string trouble_;
};

}  // namespace standfast::channel
