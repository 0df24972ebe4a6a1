// What the hosts of a job say to each other to agree on one order of all evidence.
#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <optional>
#include <set>
#include <variant>
#include <vector>

#include "base/ids.hpp"
#include "base/time.hpp"
#include "wire/fields.hpp"

namespace standfast::membership {

/// Numbers a job's decrees, from 1.
enum class Slot : std::uint64_t {};

/// Who takes part in the choice of the next decree. It follows from the decrees before.
struct Roll {
  std::set<HostId> hosts;
  std::vector<HostId> voters;  ///< The lowest first.
  bool waiting = false;        ///< A deadline is running, so decrees must come even with no motion.
  bool over = false;           ///< The job has ended.

  [[nodiscard]] bool has(HostId host) const { return hosts.contains(host); }

  /// A majority of the voters, or exactly half with the lowest. Any two quorums share a host.
  [[nodiscard]] bool is_quorum(const std::set<HostId>& present) const {
    if (2 * present.size() < voters.size()) return false;
    const auto votes = std::ranges::count_if(voters, [&](HostId v) { return present.contains(v); });
    return 2 * votes > std::ssize(voters) ||
           (votes > 0 && 2 * votes == std::ssize(voters) && present.contains(voters.front()));
  }
};

/// One piece of evidence. Each host numbers its own, from 1.
struct Motion {
  HostId host{};
  std::uint64_t number = 0;
  Bytes entry;
  SF_FIELDS(host, number, entry)

  bool operator==(const Motion&) const = default;
};

/// The value of one instance of Paxos.
struct Decree {
  Slot slot{};
  Instant time;  ///< The job's own, which stands still while it has no controller.
  std::vector<Motion> motions;
  std::vector<HostId> silent;  ///< To be excluded.
  SF_FIELDS(slot, time, motions, silent)

  bool operator==(const Decree&) const = default;
};

struct Ballot {
  std::uint64_t round = 0;
  HostId host{};
  SF_FIELDS(round, host)

  auto operator<=>(const Ballot&) const = default;
};

/// Asks for a promise that holds for the slot after `applied` and for all later ones.
struct Prepare {
  Ballot ballot;
  Slot applied{};
  SF_FIELDS(ballot, applied)
};

struct Accept {
  Ballot ballot;
  Decree decree;
  SF_FIELDS(ballot, decree)
};

/// With a higher ballot than was asked for, it is a refusal.
struct Promise {
  Ballot ballot;
  Slot applied{};
  std::optional<Accept> accepted;
  SF_FIELDS(ballot, applied, accepted)
};

struct Accepted {
  Ballot ballot;
  Slot slot{};
  SF_FIELDS(ballot, slot)
};

struct Chosen {
  Decree decree;
  SF_FIELDS(decree)
};

/// Stands for Chosen, to a host that has been sent the Accept. A ballot has one decree for a slot.
struct Carried {
  Ballot ballot;
  Slot slot{};
  SF_FIELDS(ballot, slot)
};

/// The controller's heartbeat.
struct Beat {
  Ballot ballot;
  /// The last Pulse that it has heard, so that a one-way cut shows. 0 while it hears no quorum.
  std::uint64_t echo = 0;
  Slot floor{};  ///< Every host has applied this much.
  SF_FIELDS(ballot, echo, floor)
};

/// Answers a Beat.
struct Pulse {
  Ballot promised;
  std::uint64_t count = 0;
  Slot applied{};
  SF_FIELDS(promised, count, applied)
};

using Debate =
    std::variant<Prepare, Promise, Accept, Accepted, Chosen, Beat, Pulse, Motion, Carried>;

}  // namespace standfast::membership
