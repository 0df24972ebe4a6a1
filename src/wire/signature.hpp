// What the ranks of a collective must agree on.
#pragma once

#include <cstdint>
#include <string_view>

#include "standfast/call.hpp"
#include "standfast/types.hpp"

namespace standfast::wire {

/// The public collectives, then those of the protected loop.
enum class Kind : std::uint8_t {
  barrier,
  broadcast,
  allgather,
  allreduce,
  open,      ///< The vote that opens the loop.
  commit,    ///< A step's vote.
  close,     ///< The vote that closes the loop.
  transfer,  ///< A broadcast that only replacements receive.
  resume,    ///< The vote that ends a repair.
};

constexpr Kind kind_of(Collective collective) { return static_cast<Kind>(collective); }
static_assert(kind_of(Collective::allreduce) == Kind::allreduce);

/// A vote reduces like an allreduce, and always ends with a confirmation round.
constexpr bool is_vote(Kind kind) { return kind >= Kind::open && kind != Kind::transfer; }
constexpr bool reduces(Kind kind) { return kind == Kind::allreduce || is_vote(kind); }
constexpr bool has_root(Kind kind) { return kind == Kind::broadcast || kind == Kind::transfer; }

constexpr std::string_view name_of(Kind kind) {
  switch (kind) {
    case Kind::barrier:
      return "barrier";
    case Kind::broadcast:
      return "broadcast";
    case Kind::allgather:
      return "allgather";
    case Kind::allreduce:
      return "allreduce";
    case Kind::open:
      return "start of the loop";
    case Kind::commit:
      return "step commit";
    case Kind::close:
      return "end of the loop";
    case Kind::transfer:
      return "state transfer";
    case Kind::resume:
      return "end of the repair";
  }
  return "unknown operation";
}

/// Fields that a kind does not use keep their defaults.
struct Signature {
  Kind kind = Kind::barrier;
  DataType type = DataType::byte;
  Op op = Op::sum;
  bool refused = false;  ///< This rank's set-up failed.
  std::int32_t root = 0;
  std::uint64_t count = 0;  ///< Elements that each rank contributes.
  std::uint64_t label = 0;  ///< The label's checksum, or 0.

  bool operator==(const Signature&) const = default;
};
static_assert(sizeof(Signature) == 24, "it shares a cache line with a sequence number and data");

}  // namespace standfast::wire
