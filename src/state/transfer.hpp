// Moves state between the holders of each shard, in place and with checksums. Each is collective,
// and the caller releases the State afterwards. State that does not fit a rank is the error of all,
// as an invalid argument, and nothing is written. Damage on the way, or a failure to adopt, is the
// error of that rank alone, after the last collective.
#pragma once

#include <span>

#include "standfast/state.hpp"
#include "state/context.hpp"
#include "state/portion.hpp"

namespace standfast::state {

/// The `sources` give their state to all other members. It moves nothing if there are none such.
Status transfer(Context& context, const Team& team, std::span<const Rank> sources, Step step,
                State& state);

/// Each member puts the arrays of its portion in place, and gets the rest of its shards from those
/// who keep them. It leaves the rank's own state to the caller.
Status assemble(Context& context, const Team& team, const Portion& portion, Step step,
                State& state);

}  // namespace standfast::state
