// The control messages between a rank and its agent. Each lists its fields for the codec.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/ids.hpp"
#include "base/time.hpp"
#include "standfast/error.hpp"
#include "standfast/types.hpp"
#include "wire/caches.hpp"
#include "wire/fields.hpp"
#include "wire/layout.hpp"
#include "wire/loop.hpp"
#include "wire/signature.hpp"

namespace standfast::wire {

/// Changes whenever a message or the layout of shared memory does.
inline constexpr std::uint32_t kProtocol = 7;

/// The outcome of an operation that skipped its confirmation round, for ranks that are behind.
struct Outcome {
  Bytes output;
  std::optional<Failure> failure;
  SF_FIELDS(output, failure)
};

/// How far a rank got in a group. Having told it, the rank completes nothing more by itself.
struct Progress {
  GroupId group{};
  Sequence completed{};
  Sequence held{};  ///< `completed`, or the next one if only its confirmation is missing.
  std::optional<Outcome> last;  ///< Of `completed`, unless all ranks are known to hold it.
  SF_FIELDS(group, completed, held, last)
};

/// The places where `--inject` can strike.
enum class Point : std::uint8_t { idle, collective, update, repair, send, recv, checkpoint, after };

/// What `--inject` has a rank do to its own state.
enum class Harm : std::uint8_t { none, flip, corrupt };

struct Trap {
  std::uint32_t id = 0;
  Point point = Point::idle;
  std::optional<Step> step;
  SF_FIELDS(id, point, step)
};

/// One of the store's own messages, encoded. It goes either way.
struct Parcel {
  Bytes bytes;
  SF_FIELDS(bytes)
};

// ---- From a rank ----

/// Comes first, with the lifeline's memory.
struct Hello {
  std::uint32_t protocol = kProtocol;
  WorkerId worker{};
  std::optional<Rank> rank{};  ///< In place of `worker`, if another launcher started the process.
  SF_FIELDS(protocol, worker, rank)
};

/// A wait has been long. Ranks in control messages are world ranks.
struct Late {
  enum class Need : std::uint8_t {
    warning,  ///< Tell the user.
    verdict,  ///< A collective's deadline has passed, which breaks the group.
    account,  ///< A message's deadline has passed: answer with Overdue.
  };

  Need need = Need::verdict;
  GroupId group{};
  std::uint64_t id = 0;      ///< A collective's sequence number, or a message's number on its rank.
  std::string operation;     ///< Its name.
  std::vector<Rank> absent;  ///< Who has not arrived.
  Duration waited{};
  SF_FIELDS(need, group, id, operation, absent, waited)
};

/// Asks who has not begun a collective. Absentees answers, unless the group stops first.
struct Missing {
  GroupId group{};
  Sequence sequence{};
  SF_FIELDS(group, sequence)
};

/// The answer to Muster.
struct Presence {
  GroupId group{};
  Sequence sequence{};
  bool begun = false;
  SF_FIELDS(group, sequence, begun)
};

/// This rank breaks the group.
struct Abort {
  GroupId group{};
  std::string deed;  ///< Completes the rank's name: "was interrupted".
  SF_FIELDS(group, deed)
};

/// Asks for the group that all its members know by `key`. The first to ask decides who they are.
struct Attach {
  std::uint64_t id = 0;
  std::uint64_t key = 0;
  std::vector<Rank> members;
  bool survivors_only = false;  ///< Leave out the ranks that are lost.
  GroupId parent{};  ///< With `survivors_only`, those who have left this group are left out too.
  SF_FIELDS(id, key, members, survivors_only, parent)
};

/// Asks for the group's memory for messages, and to be told of departures.
struct Subscribe {
  std::uint64_t id = 0;
  GroupId group{};
  SF_FIELDS(id, group)
};

/// Leaves one group.
struct Detach {
  Progress progress;
  std::string failure;  ///< Empty, unless the rank could not set the group up.
  SF_FIELDS(progress, failure)
};

/// The answer to Stop.
struct Report {
  Progress progress;
  SF_FIELDS(progress)
};

struct Leave {
  std::vector<Progress> progress;  ///< In each of its groups.
  std::string failure;             ///< Empty for a clean leave.
  SF_FIELDS(progress, failure)
};

/// The rank has reached a trap, and waits for Release.
struct Trapped {
  std::uint32_t id = 0;
  SF_FIELDS(id)
};

/// These bytes of the vault have changed. Deposited answers once the buddy host holds them.
struct Deposit {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  SF_FIELDS(offset, size)
};

/// No data link to a peer can be made. It is said again for as long as that lasts.
struct Unreachable {
  Rank rank{};
  Tenure tenure{};
  std::string attempts;  ///< What came of each address.
  SF_FIELDS(rank, tenure, attempts)
};

enum class Verb : std::uint8_t {
  set,
  append,
  get,
  add,
  compare_set,
  contains,
  erase,
  size,
  forget
};

/// A request to the table. `forget` withdraws the get with the same id, and has no answer.
struct Query {
  std::uint64_t id = 0;
  Verb verb = Verb::get;
  std::string key;
  std::string value;
  std::string expected;
  std::int64_t amount = 0;
  SF_FIELDS(id, verb, key, value, expected, amount)
};

/// Answers AskStack. It is empty if the program gives none.
struct Stack {
  static constexpr std::size_t kBytes = 8 * limits::kKiB;  // A longer one is cut short.

  std::string text;
  SF_FIELDS(text)
};

using FromRank = std::variant<Hello, Late, Abort, Attach, Subscribe, Detach, Report, Leave, Opened,
                              Closed, Alarm, Setback, Ready, Done, Committed, Trapped, Deposit,
                              Unreachable, Query, Parcel, Missing, Presence, Stack>;

// ---- To a rank ----

/// The process may not join, or the loop cannot be repaired.
struct Refusal {
  Failure failure;
  SF_FIELDS(failure)
};

/// Gives the process its rank. It comes with the rank's vault; then, unless the process is a
/// replacement, the first view's board; then, with `wiring`, the socket that listens on its port.
struct Welcome {
  Rank rank{};
  Layout layout;                 ///< For a replacement, only its own site is sure to last.
  std::optional<Wiring> wiring;  ///< If the job can have data links.
  bool replacement = false;
  bool crowded = false;  ///< The host has more ranks than cores.
  Duration timeout{};
  std::vector<Trap> traps;
  bool stopped = false;   ///< Of the world, as in Granted.
  bool deposits = false;  ///< The job can have other hosts, which keep copies of vaults.
  Routine routine{};
  Caches caches{};
  SF_FIELDS(rank, layout, wiring, replacement, crowded, timeout, traps, stopped, deposits, routine,
            caches)
};

/// Answers Attach or Subscribe, with the memory unless it has failed.
struct Granted {
  std::uint64_t id = 0;
  GroupId group{};
  std::vector<Rank> members;
  std::optional<Failure> failure;
  /// The verdict does not wait for this rank, so it must complete nothing, even before its Stop.
  bool stopped = false;
  SF_FIELDS(id, group, members, failure, stopped)
};

struct Stop {
  GroupId group{};
  SF_FIELDS(group)
};

/// Collectives up to the cut keep their outcome, and all later ones fail for `cause`.
struct Verdict {
  GroupId group{};
  Sequence cut{};
  std::optional<Outcome> last;  ///< Of `cut`, if some survivor may lack it.
  Failure cause;
  SF_FIELDS(group, cut, last, cause)
};

/// Messages that need `rank` fail. Without a rank, all the group's messages do.
struct Departed {
  GroupId group{};
  std::optional<Rank> rank;
  bool clean = false;
  Failure cause;
  SF_FIELDS(group, rank, clean, cause)
};

/// Who a message has been waiting for, and what they are doing.
struct Overdue {
  GroupId group{};
  std::uint64_t id = 0;
  Failure cause;
  SF_FIELDS(group, id, cause)
};

/// Asks whether the rank has begun a collective.
struct Muster {
  GroupId group{};
  Sequence sequence{};
  SF_FIELDS(group, sequence)
};

struct Absentees {
  GroupId group{};
  Sequence sequence{};
  std::vector<Rank> ranks;  ///< In ascending order.
  SF_FIELDS(group, sequence, ranks)
};

struct Release {
  bool reset_links = false;  ///< First reset every data link, as a fault of the network would.
  Harm harm = Harm::none;
  SF_FIELDS(reset_links, harm)
};

struct Deposited {
  SF_FIELDS()
};

struct Answer {
  std::uint64_t id = 0;
  std::string value;
  std::int64_t amount = 0;
  std::optional<Failure> failure;
  SF_FIELDS(id, value, amount, failure)
};

struct AskStack {
  SF_FIELDS()
};

using ToRank =
    std::variant<Refusal, Welcome, Granted, Stop, Verdict, Departed, Overdue, Noted, Hold, Command,
                 Repair, Release, Deposited, Answer, Parcel, Muster, Absentees, AskStack>;

// ---- From a rank to its successor ----

struct RecordedCall {
  std::uint64_t group = 0;  ///< Its key.
  Kind kind = Kind::barrier;
  DataType type = DataType::byte;
  std::uint64_t count = 0;
  Outcome outcome;
  SF_FIELDS(group, kind, type, count, outcome)
};

/// The collectives that a rank ran before its loop.
struct Record {
  bool overflowed = false;
  std::vector<RecordedCall> calls;
  SF_FIELDS(overflowed, calls)
};

}  // namespace standfast::wire
