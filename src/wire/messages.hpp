// The control messages between a rank and its agent. Each lists its fields for the codec.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include "base/ids.hpp"
#include "base/time.hpp"
#include "standfast/error.hpp"
#include "standfast/types.hpp"
#include "wire/signature.hpp"

#define SF_FIELDS(...)                            \
  auto fields() { return std::tie(__VA_ARGS__); } \
  [[nodiscard]] auto fields() const { return std::tie(__VA_ARGS__); }

namespace standfast::wire {

/// Changes whenever a message or the layout of shared memory does.
inline constexpr std::uint32_t kProtocol = 1;

/// An Error, as it travels.
struct Failure {
  ErrorKind kind = ErrorKind::peer_failed;
  std::string text;
  std::vector<Rank> culprits;
  SF_FIELDS(kind, text, culprits)
};

/// The outcome of an operation that skipped its confirmation round, for ranks that are behind.
struct Outcome {
  Bytes output;
  std::optional<Failure> failure;
  SF_FIELDS(output, failure)
};

/// How far a rank got in a view. Having told it, the rank completes nothing more by itself.
struct Progress {
  ViewId view{};
  Sequence completed{};
  Sequence held{};  ///< `completed`, or the next one if only its confirmation is missing.
  std::optional<Outcome> last;  ///< Of `completed`, unless all ranks are known to hold it.
  SF_FIELDS(view, completed, held, last)
};

/// The places where `--inject` can strike.
enum class Point : std::uint8_t { idle, collective, update, repair };

struct Trap {
  std::uint32_t id = 0;
  Point point = Point::idle;
  std::optional<Step> step;
  SF_FIELDS(id, point, step)
};

// ---- From a rank ----

/// Comes first, with the lifeline's memory.
struct Hello {
  std::uint32_t protocol = kProtocol;
  WorkerId worker{};
  SF_FIELDS(protocol, worker)
};

/// An operation cannot go on: its deadline passed, or this rank was interrupted.
struct Complaint {
  ViewId view{};
  std::vector<Rank> absent;  ///< Who has not arrived; empty if this rank was interrupted.
  Duration waited{};
  SF_FIELDS(view, absent, waited)
};

/// The answer to Stop.
struct Report {
  Progress progress;
  SF_FIELDS(progress)
};

struct Leave {
  Progress progress;
  std::string failure;  ///< Empty for a clean leave.
  SF_FIELDS(progress, failure)
};

struct Opened {
  SF_FIELDS()
};

struct Closed {
  SF_FIELDS()
};

/// The rank waits at a step boundary for a repair.
struct Ready {
  std::optional<Step> step;  ///< The boundary at which it holds good state, if it holds any.
  SF_FIELDS(step)
};

/// Sent for the first two commits after a repair.
struct Committed {
  ViewId view{};
  Step step{};
  SF_FIELDS(view, step)
};

/// The rank has reached a trap, and waits for Release.
struct Trapped {
  std::uint32_t id = 0;
  SF_FIELDS(id)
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

using FromRank =
    std::variant<Hello, Complaint, Report, Leave, Opened, Closed, Ready, Committed, Trapped, Query>;

// ---- To a rank ----

/// The process may not join, or the loop cannot be repaired.
struct Refusal {
  Failure failure;
  SF_FIELDS(failure)
};

/// Gives the process its rank. It comes with the rank's vault and, unless the process is a
/// replacement, the first view's board.
struct Welcome {
  Rank rank{};
  std::uint32_t size = 1;
  bool replacement = false;
  bool crowded = false;  ///< The host has more ranks than cores.
  Duration timeout{};
  std::vector<Trap> traps;
  SF_FIELDS(rank, size, replacement, crowded, timeout, traps)
};

struct Stop {
  ViewId view{};
  SF_FIELDS(view)
};

/// Operations up to the cut keep their outcome, and all later ones fail for `cause`.
struct Verdict {
  ViewId view{};
  Sequence cut{};
  std::optional<Outcome> last;  ///< Of `cut`, if some survivor may lack it.
  Failure cause;
  SF_FIELDS(view, cut, last, cause)
};

/// Installs the next view, and comes with its board.
struct Repair {
  ViewId view{};
  Step step{};
  std::vector<Rank> sources;  ///< They hold good state at `step`. All others receive it.
  SF_FIELDS(view, step, sources)
};

struct Release {
  SF_FIELDS()
};

struct Answer {
  std::uint64_t id = 0;
  std::string value;
  std::int64_t amount = 0;
  std::optional<Failure> failure;
  SF_FIELDS(id, value, amount, failure)
};

using ToRank = std::variant<Refusal, Welcome, Stop, Verdict, Repair, Release, Answer>;

// ---- Between ranks, and from a rank to its successor ----

/// Opens a state transfer.
struct Manifest {
  bool stopping = false;  ///< The ranks have agreed to end the loop.
  Bytes description;
  std::vector<std::uint64_t> sizes;
  SF_FIELDS(stopping, description, sizes)
};

struct RecordedCall {
  Kind kind = Kind::barrier;
  DataType type = DataType::byte;
  std::uint64_t count = 0;
  Outcome outcome;
  SF_FIELDS(kind, type, count, outcome)
};

/// The collectives that a rank ran before its loop.
struct Record {
  bool overflowed = false;
  std::vector<RecordedCall> calls;
  SF_FIELDS(overflowed, calls)
};

Failure to_failure(const Error& error);
Error to_error(const Failure& failure);

}  // namespace standfast::wire
