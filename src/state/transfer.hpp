#pragma once

#include "standfast/state.hpp"
#include "state/context.hpp"

namespace standfast::state {

/// Collective: streams the replicated state from the repair's sources, in turn, into its place on
/// all other ranks, and checks it there. `stopping` travels with it.
Status transfer(Context& context, engine::Place place, const wire::Repair& repair, State& state,
                bool& stopping);

}  // namespace standfast::state
