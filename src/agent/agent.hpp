#pragma once

#include <optional>
#include <string>

#include "agent/adviser.hpp"
#include "agent/deck.hpp"
#include "agent/drain.hpp"
#include "agent/helpdesk.hpp"
#include "agent/mesh.hpp"
#include "os/system.hpp"
#include "recovery/delegate.hpp"

namespace standfast::agent {

/// Runs this host's part of one job, from the search for the other hosts to the leave-taking. It
/// lives on one thread.
class Agent {
 public:
  Agent(Options options, Provisions provisions, Relay& relay);

  /// Returns once no process of the job is left here. Any of the caught `signals` but SIGCHLD
  /// drains or ends this host's part, which also ends with a `tether` that can be read.
  Ending run(const os::Fd& signals, const os::Fd& tether);

 private:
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
  void submit(const recovery::Entry& entry);
  void act(const recovery::Order& order);
  void act(const recovery::Effect& effect);
  void on_host_lost(const recovery::HostLost& loss);

  void fail_fast();
  void review_soon();
  void review();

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
  std::optional<Adviser> adviser_;
  std::optional<Reception> reception_;  ///< If another launcher starts the ranks.
  std::optional<Deck> deck_;            ///< Once it is admitted.
  std::optional<Helpdesk> helpdesk_;    ///< Likewise.

  bool reviewing_ = false;
  bool exiting_ = false;                   ///< The job has been asked to.
  std::optional<std::string> unrepaired_;  ///< The cause of the first fault that stays so.
  Farewell farewell_{{loop_, journal_, delegate_, mesh_, reception_, deck_, helpdesk_,
                      [this] { return heartbeat_timeout(); },
                      [this](const recovery::Entry& entry) { submit(entry); },
                      [this] { review_soon(); }}};
  Drain drain_{options_.grace, loop_,     journal_,
               delegate_,      farewell_, [this](const recovery::Entry& entry) { submit(entry); }};
};

}  // namespace standfast::agent
