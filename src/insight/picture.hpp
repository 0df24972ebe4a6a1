// A whole job at one moment, as `standfast status` and `standfast why` show it.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "insight/sight.hpp"
#include "insight/stragglers.hpp"
#include "insight/waits.hpp"
#include "recovery/chronicle.hpp"

namespace standfast::recovery {
class Ledger;
}

namespace standfast::insight {

enum class Phase : std::uint8_t {
  running,  ///< Outside the protected loop.
  looping,
  paused,
  repairing,
  broken,  ///< The world has lost a rank or missed a deadline, and is not being repaired.
};

enum class Role : std::uint8_t { working, standby, leaving };

// As the members are spelt.
std::string_view name_of(Phase phase);
std::string_view name_of(Role role);

struct HostFacts {
  std::string name;
  int agent = 0;  ///< Its pid. Agents on one machine have the same name.
  Role role = Role::working;
  bool controller = false;
  bool answered = false;
  std::uint32_t spares = 0;  ///< That are ready.
  std::vector<Rank> ranks{};
  SF_FIELDS(name, agent, role, controller, answered, spares, ranks)
};

struct Picture {
  std::string name;
  std::string id;
  Phase phase = Phase::running;
  ViewId view{};
  std::optional<Step> step{};  ///< The one that is running.
  Yield yield{};               ///< Of the host that has been in the loop the longest.
  std::vector<HostFacts> hosts{};
  std::vector<RankSight> ranks{};  ///< Every rank, in order.
  recovery::Chronicle chronicle{};
  std::vector<Straggler> stragglers{};
  Account account{};
  SF_FIELDS(name, id, phase, view, step, yield, hosts, ranks, chronicle, stragglers, account)

  /// Whether every rank that it names is one of `ranks`.
  [[nodiscard]] bool is_sound() const;
};

/// All but its name and its stragglers, from those hosts that have answered. If only some were
/// `asked`, the others are not blamed for their silence.
Picture compose(const recovery::Ledger& ledger, std::optional<HostId> controller,
                std::span<const HostSight> sights, std::span<const HostId> asked = {});

}  // namespace standfast::insight
