#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>

#include "membership/minutes.hpp"

namespace standfast::membership {

/// The controller's role, and Paxos's proposer, for one ballot. It is a candidate until a quorum
/// has promised. From then on it beats, watches the other hosts, and proposes one decree at a time.
class Chair {
 public:
  /// `suspect` is a host that has been silent for the timeout already.
  Chair(Minutes& minutes, Ballot ballot, std::optional<HostId> suspect)
      : minutes_(minutes), ballot_(ballot), suspect_(suspect) {}

  void hear(Instant now, HostId from, const Promise& promise);
  void hear(HostId from, const Accepted& accepted);
  void hear(Instant now, HostId from, const Pulse& pulse);
  void hear(Motion motion) { motions_.push_back(std::move(motion)); }

  /// Once every beat.
  void tick(Instant now);
  /// The minutes have a further decree.
  void advance(Instant now, const Decree& decree);
  /// Proposes the next decree, if it may and there is cause.
  void propose(Instant now);

  [[nodiscard]] Ballot ballot() const { return ballot_; }
  [[nodiscard]] bool seated() const { return seated_; }
  /// Whether a quorum has been heard from in the last `span`.
  [[nodiscard]] bool backed(Instant now, Duration span) const;

 private:
  struct Follower {
    Instant heard;
    bool answered = false;  ///< A beat. If not, `heard` is only when the watch began.
    std::uint64_t echo = 0;
    std::optional<Slot> applied{};  ///< Once this is known, it has been sent what it lacks.
    bool offered = false;  ///< It has been sent the proposal, at a time when it was listening.
  };

  void seat(Instant now);
  void note(Instant now, HostId from, Slot applied);
  void canvass();
  void beat();
  void announce(const Decree& decree);
  void dismiss_followers();
  void raise_floor();
  [[nodiscard]] Decree draft(Instant now);
  [[nodiscard]] std::vector<HostId> silent(Instant now);

  Minutes& minutes_;
  Ballot ballot_;
  std::optional<HostId> suspect_;
  bool seated_ = false;
  std::set<HostId> promised_;
  bool mandate_ = false;             ///< They are a quorum of the present voters.
  std::optional<Accept> inherited_;  ///< What the promises oblige it to propose.
  std::optional<Accept> proposal_;
  std::set<HostId> accepted_;
  std::deque<Motion> motions_;
  std::map<HostId, Follower> followers_;
  std::multiset<Slot> progress_;  ///< What each has applied, of those for which that is known.
  Instant calm_until_ = Instant::min();  ///< None can have been silent for the timeout before then.
  Instant last_decree_;
  bool backed_ = true;     ///< At the last beat.
  Instant excused_until_;  ///< When a cut heals, the hosts come back one after another.
  bool due_ = false;       ///< A beat has passed since the last decree.
};

}  // namespace standfast::membership
