// The control messages of the protected loop. Ranks in them keep the numbers that the job began
// with, even while it has shrunk.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "standfast/recovery.hpp"
#include "wire/failure.hpp"
#include "wire/layout.hpp"

namespace standfast::wire {

/// What the command's flags say of checkpoints.
struct Routine {
  std::string checkpoint_dir;  ///< Absolute. Empty if there are none.
  std::uint64_t checkpoint_every = 1000;
  std::uint32_t checkpoint_keep = 3;
  std::optional<std::uint64_t> verify_every;  ///< By default 100 with checkpoints, or else never.
  SF_FIELDS(checkpoint_dir, checkpoint_every, checkpoint_keep, verify_every)
};

/// As standfast::Replicas.
struct Set {
  std::string name;
  std::int32_t count = 0;
  std::int32_t shift = 0;
  std::vector<std::vector<Rank>> holders;
  SF_FIELDS(name, count, shift, holders)
};

/// Names a snapshot or a checkpoint: the state before `step`, as it was reached in `view`.
struct Stamp {
  ViewId view{};
  Step step{};
  SF_FIELDS(view, step)

  // Not by default: clang-tidy takes the generated comparisons with 0 for null pointers.
  bool operator==(const Stamp&) const = default;
  bool operator<(const Stamp& other) const { return fields() < other.fields(); }
};

/// What a rank's vault holds whole.
struct Inventory {
  std::vector<Step> own;  ///< The boundaries for which it has the rank's own state.
  std::vector<Stamp> snapshots;
  SF_FIELDS(own, snapshots)
};

/// Which checkpoints will do. The last of them is loaded.
struct Recall {
  std::optional<Step> latest{};
  bool untainted = false;  ///< If the job verifies its state, only those that passed.
  SF_FIELDS(latest, untainted)
};

/// Where the state that a job goes on with comes from.
enum class Origin : std::uint8_t { memory, snapshot, checkpoint };

struct Plan {
  Origin origin = Origin::memory;
  /// Its step, unless a checkpoint decides that. For a snapshot, its view too.
  Stamp stamp{};
  std::vector<Rank> sources{};  ///< From memory: those who hold good state.
  Recall recall{};
  SF_FIELDS(origin, stamp, sources, recall)
};

// ---- From a rank ----

/// Every rank has left all that its replacement needs.
struct Opened {
  std::vector<Set> sets{};
  bool snapshots = false;
  bool checkpoints = false;
  ViewId view{1};  ///< Views count on from those of the checkpoints that the job found.
  std::optional<Step> resumed{};  ///< If it has loaded one of them.
  SF_FIELDS(sets, snapshots, checkpoints, view, resumed)
};

struct Closed {
  SF_FIELDS()
};

/// The program reports a fault. Noted answers it.
struct Alarm {
  FaultKind kind = FaultKind::link;
  std::string text;
  std::optional<Step> back_to{};
  /// If it was found by comparing the ranks' state: whose is wrong. `text` then names them.
  std::vector<Rank> suspects{};
  SF_FIELDS(kind, text, back_to, suspects)
};

/// The rank's part in a repair has failed, and would again. Noted answers it.
struct Setback {
  std::string deed;  ///< Completes the rank's name.
  SF_FIELDS(deed)
};

/// The rank waits at a step boundary: for a repair, or because all have agreed to hold.
struct Ready {
  std::optional<Step> step;  ///< The boundary at which it holds good state, if it holds any.
  Inventory kept{};
  bool verified = false;  ///< The ranks have compared their state at this boundary.
  bool stranded = false;  ///< Its program cannot go on from here.
  SF_FIELDS(step, kept, verified, stranded)
};

/// Sent for the first commit after a repair, and for the first that is past its frontier.
struct Committed {
  ViewId view{};
  Step step{};
  SF_FIELDS(view, step)
};

enum class Task : std::uint8_t {
  proceed,  ///< A hold is over, and the view stands. It has no answer.
  park,     ///< Take a snapshot now, and wait until the buddy has it.
  stop,
  clean,
  survey,  ///< Tell what the vault holds.
  dump,    ///< Write the rank's part of a checkpoint.
  seal,    ///< All parts are written: put the checkpoint in place.
};

/// Answers Command.
struct Done {
  ViewId view{};
  Task task = Task::stop;
  std::string failure{};  ///< Empty on success.
  bool hit = false;       ///< After `clean`: the rank's state is no good copy.
  Inventory kept{};       ///< After `park` and `survey`.
  SF_FIELDS(view, task, failure, hit, kept)
};

// ---- To a rank ----

struct Noted {
  SF_FIELDS()
};

/// Asks the ranks to agree on a boundary at their next vote, and to be Ready there.
struct Hold {
  SF_FIELDS()
};

/// To a rank that is Ready, or to the agent that has its vault. One that is repeated is answered,
/// and not run again.
struct Command {
  ViewId view{};
  Task task = Task::stop;
  // For `dump` and `seal`. The checkpoint has this command's view, and the plan's step:
  Plan plan{};
  std::vector<Rank> members{};
  std::uint32_t size = 0;  ///< That the job began with.
  bool verified = false;
  SF_FIELDS(view, task, plan, members, size, verified)
};

/// The program's `send` and `receive` are called for each.
struct Move {
  std::uint32_t set = 0;
  Rank from{};
  Rank to{};
  SF_FIELDS(set, from, to)
};

/// Installs the next view, and comes with its world's board. All other groups are gone.
struct Repair {
  ViewId view{};
  GroupId world{};
  std::vector<Rank> members{};  ///< The world, in ascending order. The others are absent.
  Plan plan{};
  std::vector<Move> moves{};
  std::vector<Rank> rebuild{};    ///< Their memory was hit, or corrupted.
  std::vector<Rank> newcomers{};  ///< They were absent, so their own state is from an earlier step.
  Step frontier{};                ///< The furthest boundary that the job has been at.
  bool hold = false;              ///< Be Ready again before the next step.
  Layout layout{};
  SF_FIELDS(view, world, members, plan, moves, rebuild, newcomers, frontier, hold, layout)
};

}  // namespace standfast::wire
