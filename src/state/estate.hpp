#pragma once

#include "state/vault.hpp"
#include "wire/loop.hpp"

namespace standfast::state {

wire::Inventory inventory_of(Vault& vault);

/// Surveys, dumps or seals for a rank that need not be alive, with nothing but its vault. It takes
/// as long as the disk does.
wire::Done execute(Vault& vault, Rank rank, const wire::Routine& routine,
                   const wire::Command& command);

}  // namespace standfast::state
