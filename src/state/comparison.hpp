#pragma once

#include <optional>

#include "standfast/state.hpp"
#include "state/context.hpp"
#include "state/team.hpp"

namespace standfast::state {

/// Collective. Compares checksums among the holders of each shard, and gives all ranks the same
/// finding, if there is one. Its suspects are those outside a shard's majority, or else all its
/// holders. The caller releases the State.
Result<std::optional<wire::Alarm>> compare(Context& context, const Team& team, Step step,
                                           State& state);

}  // namespace standfast::state
