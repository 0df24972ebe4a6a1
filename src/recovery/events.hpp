// What the controller is told, and what it has its driver do.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "membership/view.hpp"
#include "wire/messages.hpp"

namespace standfast::recovery {

/// A process has been started for the rank, or the one that speaks for it has become known.
struct Seated {
  Rank rank{};
  membership::Holder holder;
};

/// The rank's holder has been welcomed, and takes messages.
struct Joined {
  Rank rank{};
};

struct Lost {
  Rank rank{};
  membership::Fault fault;
  bool kill = false;  ///< It is still running.
};

struct Heard {
  Rank rank{};
  wire::FromRank message;
  /// With a Late: what each absent rank is doing, from its flight log.
  std::vector<std::string> activities{};
};

/// The job is being ended, so nothing more is to be repaired.
struct Ending {
  std::string reason;
};

struct Tick {};

/// What can be asked of a job. All but `exit` wait for the ranks to hold at a step boundary.
enum class Wish : std::uint8_t { pause, proceed, migrate, shrink, grow, dump, exit };

/// Granted or Denied answers it. Only `exit` can be granted outside the protected loop.
struct Wished {
  Wish wish = Wish::pause;
  std::vector<Rank> ranks{};  ///< To migrate, to drop, or to take back.
  std::string reason{};       ///< For `dump` and `exit`: "it was ended by SIGTERM".
};

/// These replacements have no host, for now. The job shrinks if it can.
struct Vacant {
  std::vector<Rank> ranks;
};

/// The repair cannot succeed, so the job is dumped if it can be, and ends.
struct Hopeless {
  std::string reason;
};

/// Whether an orchestrator decides from now on. An open offer is made again, or decided without.
struct Advised {
  bool present = false;
};

/// The orchestrator's answer.
struct Choice {
  std::uint64_t offer = 0;
  std::optional<Strategy> strategy;  ///< None if it refuses.
  std::vector<Rank> faulty{};        ///< More ranks that it holds to be damaged.
  std::string reason{};              ///< With a refusal. Completes "the orchestrator".
  SF_FIELDS(offer, strategy, faulty, reason)
};

/// Answers Execute.
struct Executed {
  Rank rank{};
  wire::Done done;
  SF_FIELDS(rank, done)
};

using Event = std::variant<Seated, Joined, Lost, Heard, Ending, Tick, Wished, Vacant, Hopeless,
                           Advised, Choice, Executed>;

struct Send {
  Rank rank{};
  wire::ToRank message;
};

/// Answer the rank with one of the group's two memories, which is made when it is first asked for.
struct Grant {
  Rank rank{};
  wire::Granted granted;
  bool mail = false;  ///< If not, the board.
};

/// Nobody will ask for the group's memory again.
struct Dissolve {
  GroupId group{};
};

/// Tell the user.
struct Warn {
  std::string text;
};

/// The rank's holder is out of the job. Nothing more from it may reach the controller.
struct Remove {
  Rank rank{};
  membership::Holder holder;
  membership::Fault fault;
  bool kill = false;      ///< The controller excluded it, and it is still running.
  bool expected = false;  ///< It left cleanly outside the loop, or makes way by plan.
};

/// Start a new holder for the rank.
struct Replace {
  Rank rank{};
};

/// End a replacement that has no state and is no longer needed. Its rank stays lost.
struct Dismiss {
  Rank rank{};
};

/// The job goes on without the rank, whose holder has been removed or dismissed. It is absent, and
/// has no say in how the job ends, until a Replace.
struct Drop {
  Rank rank{};
};

/// Send the repair to each of its members, with a new board.
struct Install {
  wire::Repair repair;
};

/// Whoever has the rank's vault is to pass the command to `state::execute`.
struct Execute {
  Rank rank{};
  wire::Command command;
  HostId host{};  ///< The ledger fills it in.
};

struct Incident {
  Rank rank{};
  FaultKind kind = FaultKind::process;
  std::string text;  ///< It names the rank.
  SF_FIELDS(rank, kind, text)
};

/// Ask the orchestrator.
struct Offer {
  std::uint64_t id = 0;
  ViewId view{};
  Step step{};  ///< The furthest boundary that the job has been at.
  std::vector<Incident> incidents;
  std::vector<Strategy> strategies;
  HostId host{};  ///< The ledger fills it in.
};

/// For the record: a rank has reported a fault, or a comparison has found one.
struct Reported {
  Incident incident;
};

/// For the record: the loop begins from a checkpoint.
struct Resumed {
  Step step{};
};

/// For the record.
struct Chosen {
  Strategy strategy = Strategy::exit;
  bool by_orchestrator = false;
};

/// All open wishes of this kind have come true: at `step`, unless it is `exit`. The ranks that a
/// migration or a shrink has taken off their hosts need those no more.
struct Granted {
  Wish wish = Wish::pause;
  Step step{};
};

/// They will not.
struct Denied {
  Wish wish = Wish::pause;
  std::string reason;
};

/// For the record: a group has ended.
struct Decided {
  ViewId view{};
  wire::Verdict verdict;
  bool clean = false;  ///< By nothing worse than a rank's leaving outside the loop.
};

/// For the record: the first step after a repair has been committed.
struct Recovered {
  Step step{};
  Duration since_fault{};
  bool planned = false;  ///< A wish stopped the job, and no fault.
};

/// A rank is lost for good, so nothing may wait for it. `gave_up` if a repair was called off.
struct Unrepaired {
  wire::Failure cause;
  bool gave_up = false;
  /// The job has been dumped, and is worth running again: it ends with a status of its own.
  bool resumable = false;
};

using Effect =
    std::variant<Send, Grant, Dissolve, Warn, Remove, Replace, Dismiss, Drop, Install, Execute,
                 Offer, Reported, Resumed, Chosen, Granted, Denied, Decided, Recovered, Unrepaired>;
using Effects = std::vector<Effect>;

}  // namespace standfast::recovery
