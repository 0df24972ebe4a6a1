#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "channel/greeting.hpp"
#include "channel/switchboard.hpp"

namespace standfast::channel {

/// What all of a switchboard's handshakes share.
struct Office {
  Switchboard::Identity self;
  std::unique_ptr<transport::Medium> medium;
  std::function<Standing(PeerId)> standing_with;
  bool due = false;  ///< There is work that should not wait for the next tick.
};

/// Takes a new link to the point where a conversation can use it. The dialling end greets, the
/// other answers, and the dialling end commits with a Resume. Until then the link disturbs nothing,
/// so any number of them may be tried at once, and one that was given up in a backlog is harmless.
class Handshake {
 public:
  enum class State : std::uint8_t { waiting, done, failed, refused };

  /// It dials `expected`, or whoever is there if that is 0. Without it, it answers.
  Handshake(Office& office, std::unique_ptr<transport::Link> link, std::optional<PeerId> expected,
            Instant now);
  Handshake(const Handshake&) = delete;
  Handshake& operator=(const Handshake&) = delete;
  Handshake(Handshake&&) = delete;
  Handshake& operator=(Handshake&&) = delete;
  ~Handshake() = default;

  /// Costs nothing unless the link has given notice.
  State advance();

  [[nodiscard]] Instant began() const { return began_; }
  [[nodiscard]] bool unheard() const {
    return link_->condition().stage == transport::Link::Stage::unheard;
  }
  [[nodiscard]] const std::string& remote() const { return link_->condition().remote; }
  /// Once it has failed or is refused.
  [[nodiscard]] const std::string& trouble() const { return trouble_; }

  /// Once it is done.
  [[nodiscard]] const Greeting& theirs() const { return *theirs_; }
  [[nodiscard]] const Resume& resume() const { return resume_; }
  std::unique_ptr<transport::Link> take_link() { return std::move(link_); }

 private:
  State dial();
  State answer();
  void greet(PeerId peer, const Standing& standing);
  void hear_greeting();
  bool fill(std::span<std::byte> part, std::size_t offset);
  bool flush();
  State fail(std::string trouble);

  Office& office_;
  std::unique_ptr<transport::Link> link_;
  std::optional<PeerId> expected_;
  Instant began_;
  bool noticed_ = true;

  Bytes said_;
  std::size_t written_ = 0;
  std::size_t read_ = 0;
  Envelope envelope_;
  Bytes heard_;
  std::optional<Greeting> theirs_;
  Resume resume_;

  State state_ = State::waiting;
  bool refusing_ = false;
  bool dropped_ = false;  ///< By this end.
  std::string trouble_;
};

}  // namespace standfast::channel
