#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <utility>

#include "membership/chair.hpp"
#include "membership/minutes.hpp"

namespace standfast::membership {

/// One host's part in agreeing on the job's decrees: Paxos's acceptor and learner, and the watch on
/// the controller. Each decree is one instance among the voters that the decrees before it leave.
/// There is no disk: an agent that starts again is a new host. Links must deliver in order, and may
/// lose only what a lost host sent or was sent. `model/council.pml` is its model.
class Council {
 public:
  /// Acts on a decree, from which the motions that do not count have been taken out. It may submit.
  using Apply = std::function<Roll(const Decree&)>;

  Council(Instant now, Minutes minutes, Apply apply);
  Council(const Council&) = delete;
  Council& operator=(const Council&) = delete;
  Council(Council&&) = delete;
  Council& operator=(Council&&) = delete;
  ~Council() = default;

  /// Every host applies the entry once, after this host's earlier ones, unless this host is lost.
  void submit(Instant now, Bytes entry);
  void receive(Instant now, HostId from, Debate message);
  /// Once every beat.
  void tick(Instant now);

  [[nodiscard]] const Standing& standing() const { return minutes_.standing; }
  [[nodiscard]] bool member() const { return minutes_.roll.has(minutes_.self); }
  /// The host that holds the controller's role, as far as this one knows.
  [[nodiscard]] std::optional<HostId> controller() const;
  /// Whether every host is known to have applied all that this one has.
  [[nodiscard]] bool all_informed() const { return standing().floor >= standing().applied; }

  /// One timeout to miss the controller, and two to find the next.
  static constexpr Duration patience(Duration timeout) { return 3 * timeout; }
  /// Whether it has been out of touch with any quorum for so long that it must stop.
  [[nodiscard]] bool stranded() const { return now_ - in_touch_ >= patience(minutes_.timeout); }
  /// Whether it has been in touch with a quorum for all of the last `span`.
  [[nodiscard]] bool steady(Instant now, Duration span) const;

 private:
  struct Leader {
    Ballot ballot;
    Instant heard;
    std::uint64_t echo = 0;
  };

  void work();
  void hear(HostId from, const Prepare& prepare);
  void hear(HostId from, const Promise& promise);
  void hear(HostId from, const Accept& accept);
  void hear(HostId from, const Accepted& accepted);
  void hear(HostId from, const Chosen& chosen);
  void hear(HostId from, const Carried& carried);
  void hear(HostId from, const Beat& beat);
  void hear(HostId from, const Pulse& pulse);
  void hear(HostId from, const Motion& motion);

  void learn(const Decree& decree);
  void stand();
  void wait_to_stand(int beats);
  void pulse(HostId to);
  void note_touch();
  [[nodiscard]] bool leading() const { return chair_ && chair_->seated(); }

  Minutes::Post post_;
  Minutes minutes_;
  Apply apply_;
  Instant now_;
  std::deque<std::pair<HostId, Debate>> inbox_;
  bool working_ = false;

  Ballot promised_;
  std::optional<Accept> accepted_;  ///< For the next slot.
  /// The last that each ballot has proposed for an open slot, whether or not it was accepted.
  std::map<Ballot, Decree> offers_;
  std::uint64_t highest_round_ = 0;
  std::deque<Motion> unapplied_;  ///< Its own.
  std::uint64_t submitted_ = 0;

  std::optional<Chair> chair_;
  std::optional<Leader> leader_;   ///< Never along with a chair.
  std::optional<HostId> suspect_;  ///< The last leader, if it fell silent.
  Instant stands_at_;              ///< If it has neither by then.
  Instant seated_at_;
  Instant in_touch_;
  std::optional<Instant> regained_;  ///< When it last came back into touch.
  std::uint64_t pulses_ = 0;
};

}  // namespace standfast::membership
