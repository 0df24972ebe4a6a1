#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "agent/deck.hpp"
#include "agent/helpdesk.hpp"
#include "agent/mesh.hpp"
#include "recovery/delegate.hpp"

namespace standfast::agent {

struct Ending {
  int status = 0;
  std::string reason;
  bool requested = false;  ///< From outside, by a signal.
};

/// How this host's part in a job ends: its processes first, then its ties to the other hosts, and
/// then the event loop. The first ending that it is given stands. The agent's thread owns it.
class Farewell {
 public:
  /// What it borrows from the agent.
  struct Ties {
    os::EventLoop& loop;
    Journal& journal;
    const recovery::Delegate& delegate;
    std::optional<Mesh>& mesh;
    std::optional<Reception>& reception;
    std::optional<Deck>& deck;
    std::optional<Helpdesk>& helpdesk;
    std::function<Duration()> heartbeat_timeout;
    std::function<void(const recovery::Entry&)> submit;
    std::function<void()> review_soon;
  };

  explicit Farewell(Ties ties) : ties_(std::move(ties)) {}

  [[nodiscard]] bool working() const { return phase_ == Phase::working; }
  /// Whether its processes may still be running.
  [[nodiscard]] bool hosting() const { return phase_ <= Phase::closing; }
  [[nodiscard]] const std::optional<Ending>& ending() const { return ending_; }

  /// Says how it will end, and does nothing else.
  void resolve(Ending ending) { ending_ = ending_.value_or(std::move(ending)); }
  /// The job is ending on purpose. Ranks that have not ended by themselves in time are made to.
  void await_ranks(Duration grace);
  /// Passes the signal on to the ranks, and leaves when they have ended.
  void close(Ending ending, os::Signal signal);
  /// Ends this host's processes, and tells the other hosts.
  void end_now(Ending ending);
  /// The same, once the account of a deadline that has just passed is gathered.
  void end_soon(Ending ending);
  /// Ends this host's processes, with nobody to tell. Adopted ones are only put out of the job.
  void abandon(const std::string& reason);
  /// The job is over on all hosts.
  void finish(const recovery::Finished& finished);
  /// Does what follows from the present state, between decrees.
  void review();

 private:
  /// Each follows the one before, and all but the first end by a deadline.
  enum class Phase : std::uint8_t {
    working,
    closing,   ///< The ranks have been asked to end.
    parting,   ///< It waits until the other hosts know that it, or the job, is at its end.
    flushing,  ///< It waits until its last words have arrived.
  };

  [[nodiscard]] bool awaits_account();
  void enter(Phase phase, Duration longest);
  void flush();

  Ties ties_;
  Phase phase_ = Phase::working;
  bool doomed_ = false;  ///< By `end_soon`.
  std::optional<Ending> ending_;
};

}  // namespace standfast::agent
