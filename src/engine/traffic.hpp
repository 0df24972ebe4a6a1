// How count tables are checked. Every collective with tables is a matrix of who sends how many
// elements to whom, and each rank knows its own row and its own column.
#pragma once

#include "engine/operation.hpp"
#include "transport/board.hpp"

namespace standfast::engine {

/// Fills in this rank's row and column, and sums them up. The balance adds a checksum for each
/// entry of the row and subtracts one for each of the column, so all ranks' balances add up to 0 if
/// every sender agrees with every receiver. Checking so takes n steps on each rank, not n squared.
void describe_traffic(const Operation& operation, Place place, transport::Traffic& traffic);

}  // namespace standfast::engine
