// What the ranks of a collective must agree on.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "standfast/call.hpp"
#include "standfast/types.hpp"

namespace standfast::wire {

/// The public collectives, with Collective's numbers, then those of the protected loop, then the
/// operations on messages, then those on windows, in the order of Access::Kind.
enum class Kind : std::uint8_t {
  barrier,
  broadcast,
  allgather,
  allreduce,
  open = static_cast<std::uint8_t>(Collective::reduce_scatterv) +
         1,  ///< The vote that opens the loop.
  commit,    ///< A step's vote.
  close,     ///< The vote that closes the loop.
  resume,    ///< The vote that ends a repair.
  stream,    ///< An alltoallv of state, between its holders.
  compare,   ///< An allgather of checksums, or of what ranks have found in a checkpoint.
  send,
  recv,
  probe,
  put,
  accumulate,
  get,
  fetch_add,
  compare_swap,
  flush,
  unknown,
};

constexpr Kind kind_of(Collective collective) {
  return collective <= Collective::reduce_scatterv ? static_cast<Kind>(collective) : Kind::unknown;
}

/// How a collective's data moves.
enum class Pattern : std::uint8_t {
  none,
  broadcast,
  gather,
  scatter,
  alltoall,
  reduce,
  reduce_scatter
};

struct Traits {
  std::string_view name;
  Pattern pattern = Pattern::none;
  bool rooted = false;
  bool varied = false;  ///< Its parts come from count tables.
};

inline constexpr std::array<Traits, static_cast<std::size_t>(Kind::unknown) + 1> kTraits{{
    {"barrier"},
    {"broadcast", Pattern::broadcast, true},
    {"allgather", Pattern::gather},
    {"allreduce", Pattern::reduce},
    {"reduce", Pattern::reduce, true},
    {"fan_in", Pattern::none, true},
    {"fan_out", Pattern::none, true},
    {"gather", Pattern::gather, true},
    {"scatter", Pattern::scatter, true},
    {"alltoall", Pattern::alltoall},
    {"reduce_scatter", Pattern::reduce_scatter},
    {"allgatherv", Pattern::gather, false, true},
    {"gatherv", Pattern::gather, true, true},
    {"scatterv", Pattern::scatter, true, true},
    {"alltoallv", Pattern::alltoall, false, true},
    {"reduce_scatterv", Pattern::reduce_scatter, false, true},
    {"start of the loop", Pattern::reduce},
    {"step commit", Pattern::reduce},
    {"end of the loop", Pattern::reduce},
    {"end of the repair", Pattern::reduce},
    {"state transfer", Pattern::alltoall, false, true},
    {"comparison of state", Pattern::gather},
    {"send"},
    {"recv"},
    {"probe"},
    {"put"},
    {"accumulate"},
    {"get"},
    {"fetch_add"},
    {"compare_swap"},
    {"flush"},
    {"unknown operation"},
}};

constexpr const Traits& traits_of(Kind kind) {
  return kTraits[static_cast<std::size_t>(kind < Kind::unknown ? kind : Kind::unknown)];
}
constexpr std::string_view name_of(Kind kind) { return traits_of(kind).name; }

/// A vote is an allreduce that always ends with a confirmation round.
constexpr bool is_vote(Kind kind) { return kind >= Kind::open && kind <= Kind::resume; }
/// Whether it goes through the mail, as those on windows do too.
constexpr bool is_message(Kind kind) { return kind >= Kind::send && kind <= Kind::flush; }
constexpr bool is_access(Kind kind) { return kind >= Kind::put && kind <= Kind::flush; }
constexpr bool is_write(Kind kind) { return kind == Kind::put || kind == Kind::accumulate; }
constexpr bool reduces(Kind kind) { return traits_of(kind).pattern >= Pattern::reduce; }

/// Fields that a kind does not use keep their defaults.
struct Signature {
  Kind kind = Kind::barrier;
  DataType type = DataType::byte;
  Op op = Op::sum;
  bool refused = false;  ///< This rank's set-up failed.
  std::int32_t root = 0;
  std::uint64_t count = 0;    ///< 0 for a kind with count tables, which are checked apart.
  std::uint64_t details = 0;  ///< A checksum of the label and an unusual element size, or 0.

  bool operator==(const Signature&) const = default;
};
static_assert(sizeof(Signature) == 24, "it shares a cache line with a sequence number and data");

}  // namespace standfast::wire
