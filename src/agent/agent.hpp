#pragma once

#include <optional>
#include <string>

#include "agent/adviser.hpp"
#include "agent/deck.hpp"
#include "agent/intercom.hpp"
#include "agent/mesh.hpp"
#include "os/system.hpp"
#include "recovery/delegate.hpp"

namespace standfast::agent {

struct Ending {
  int status = 0;
  std::string reason;
  bool requested = false;  ///< From outside, by a signal.
};

/// Runs this host's part of one job, from the search for the other hosts to the leave-taking. It
/// lives on one thread.
class Agent {
 public:
  Agent(Options options, Provisions provisions, Relay& relay);

  /// Returns once no process of the job is left here. Any of the caught `signals` but SIGCHLD ends
  /// this host's part, and so does a `tether` that can be read.
  Ending run(const os::Fd& signals, const os::Fd& tether);

 private:
  /// Each follows the one before, and all but the first end by a deadline.
  enum class Phase : std::uint8_t {
    working,
    closing,   ///< The ranks have been asked to end.
    parting,   ///< It waits until the other hosts know that it, or the job, is at its end.
    flushing,  ///< It waits until its last words have arrived.
  };

  recovery::Delegate::Listener delegate_listener();
  Mesh::Listener mesh_listener();
  Instant now() { return clock_.advance(os::monotonic_time()) + clock_origin_; }
  [[nodiscard]] const recovery::Ledger& ledger() const { return delegate_.ledger(); }
  [[nodiscard]] Duration heartbeat_timeout() const;

  void start();
  void join(bool orchestrated);
  void tick();
  void seek();
  [[nodiscard]] std::string describe_search() const;
  void on_admitted();
  void on_guests_changed();
  void on_frame(HostId from, Topic topic, std::span<const std::byte> bytes);
  void on_unreachable(HostId host, const Error& error);
  void on_signal(os::Signal signal);
  void submit(const recovery::Entry& entry);
  void act(const recovery::Order& order);
  void on_host_lost(const recovery::HostLost& loss);

  void review_soon();
  void review();
  void end_now(Ending ending);
  void abandon(const std::string& reason);
  void enter(Phase phase, Duration longest);

  Options options_;
  Provisions provisions_;
  Relay& relay_;
  AwakeClock clock_;
  Duration clock_origin_{};

  Journal journal_;
  os::EventLoop loop_;
  std::optional<Mesh> mesh_;
  recovery::Delegate delegate_;
  Vaults vaults_;
  StoreDesk store_;
  Intercom intercom_{loop_, [this](const recovery::entry::Asked& asked) { submit(asked); }};
  std::optional<Adviser> adviser_;
  std::optional<Reception> reception_;  ///< If another launcher starts the ranks.
  std::optional<Deck> deck_;            ///< Once it is admitted.

  bool reviewing_ = false;
  Phase phase_ = Phase::working;
  std::optional<Ending> ending_;
};

}  // namespace standfast::agent
