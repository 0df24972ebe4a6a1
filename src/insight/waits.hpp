// Who waits for whom.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "insight/sight.hpp"

namespace standfast::insight {

/// Ranks that wait in one operation for the same ranks. With none awaited, its data is moving.
struct Wait {
  std::vector<Rank> ranks;
  std::string operation;
  std::vector<Rank> awaited;
  SF_FIELDS(ranks, operation, awaited)
};

struct Account {
  std::vector<Wait> waits;
  std::vector<Rank> roots;  ///< They are frozen, or are waited for and wait for nobody.
  /// The ranks of each wait for each other, and for no other, and have done so for a while.
  std::vector<std::vector<Rank>> cycles;
  SF_FIELDS(waits, roots, cycles)
};

/// Whether not even the library's own threads can be counted on.
bool is_stalled(const RankSight& rank);

/// `ranks` has every rank of the job, in order.
Account trace(std::span<const RankSight> ranks, const Groups& groups);

/// The account in lines, with the stacks of those who are to blame, or of `everyone`.
std::string tell(const Account& account, std::span<const RankSight> ranks, bool everyone = false);

}  // namespace standfast::insight
