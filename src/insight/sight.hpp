// What an agent sees of its ranks, without their help but for their stacks.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/ids.hpp"
#include "base/time.hpp"
#include "wire/fields.hpp"

namespace standfast::insight {

/// Each has all of those before it.
enum class Detail : std::uint8_t { gauges, operations, stacks };

enum class State : std::uint8_t {
  unknown,  ///< Its host has not answered.
  unasked,  ///< The controller has not answered, so its host could not be asked.
  absent,   ///< The job has shrunk without it.
  gone,     ///< It has left, or is lost and has no new holder yet.
  starting,
  working,  ///< In its own code.
  waiting,
  held,  ///< At a step boundary, for a repair or a pause.
  frozen,
  debugged,
};

/// As the member is spelt.
std::string_view name_of(State state);

/// An operation that a waiting rank has begun, and that is not complete.
struct Pending {
  enum class Sort : std::uint8_t { collective, send, receive, access, fence };

  std::string text;
  Sort sort = Sort::collective;
  GroupId group{};
  std::uint64_t number = 0;   ///< A collective's in its group, or a tag.
  std::uint64_t ignored = 0;  ///< The bits of a receive's tag that need not match.
  std::vector<Rank> peers{};  ///< Whom it needs. None for all, or any, of the group.
  SF_FIELDS(text, sort, group, number, ignored, peers)
};

struct RankSight {
  Rank rank{};
  State state = State::unknown;
  std::string host{};
  int pid = 0;
  std::optional<Step> step{};
  // Since this process began:
  std::uint64_t operations = 0;
  Duration waited{};

  Duration quiet{};        ///< Since it last began an operation.
  std::string activity{};  ///< Completes its name: "is in barrier #3 on group "world"".
  std::vector<Pending> pending{};
  std::map<GroupId, Sequence> begun{};  ///< The last collective of each group in its flight log.
  std::map<GroupId, Sequence> ended{};

  /// Empty if its program gives none, and missing if it was not asked or has not answered.
  std::optional<std::string> stack{};
  bool mute = false;  ///< It was asked, and has not.
  SF_FIELDS(rank, state, host, pid, step, operations, waited, quiet, activity, pending, begun,
            ended, stack, mute)
};

using Groups = std::map<GroupId, std::vector<Rank>>;

/// A host's time in the protected loop.
struct Yield {
  Duration elapsed{};
  Duration useful{};
  SF_FIELDS(elapsed, useful)

  [[nodiscard]] std::optional<double> share() const;
};

struct HostSight {
  HostId host{};
  std::vector<RankSight> ranks{};
  Groups groups{};  ///< Those in which something is pending.
  std::uint32_t spares = 0;
  Yield yield{};
  SF_FIELDS(host, ranks, groups, spares, yield)
};

}  // namespace standfast::insight
