// What the controller is told, and what it has its driver do.
#pragma once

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

using Event = std::variant<Seated, Joined, Lost, Heard, Ending, Tick>;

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
  bool expected = false;  ///< It left cleanly, outside the loop.
};

/// Start a new holder for the rank.
struct Replace {
  Rank rank{};
};

/// End a replacement that has no state and is no longer needed. Its rank stays lost.
struct Dismiss {
  Rank rank{};
};

/// Send the repair to every rank, with a new board.
struct Install {
  wire::Repair repair;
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
};

/// A rank is lost for good, so nothing may wait for it. `gave_up` if a repair was called off.
struct Unrepaired {
  wire::Failure cause;
  bool gave_up = false;
};

using Effect = std::variant<Send, Grant, Dissolve, Warn, Remove, Replace, Dismiss, Install, Decided,
                            Recovered, Unrepaired>;
using Effects = std::vector<Effect>;

}  // namespace standfast::recovery
