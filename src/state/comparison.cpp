#include "state/comparison.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "base/try.hpp"
#include "kernels/checksum.hpp"

namespace standfast::state {
namespace {

std::uint64_t checksum_of(const Replica& replica) {
  std::vector<std::uint64_t> sums{kernels::checksum(replica.description)};
  for (const Array& array : replica.arrays) sums.push_back(kernels::checksum(array.bytes));
  return kernels::checksum(std::as_bytes(std::span(sums)));
}

/// 0 for a shard that no other member holds.
std::vector<std::uint64_t> own_checksums(const Team& team, State& state) {
  std::vector<std::uint64_t> sums(team.sets.size());
  for (std::size_t set = 0; set < sums.size(); ++set) {
    const recovery::Shards& shards = team.sets[set];
    if (recovery::only(shards[recovery::shard_of(shards, team.self)], team.members).size() > 1)
      sums[set] = checksum_of(state.lend(set));
  }
  return sums;
}

/// Those whose checksum is not that of more than half.
std::vector<Rank> odd_ones(std::vector<Rank> holders, const auto& sum_of) {
  const std::vector<Rank> all = holders;
  std::erase_if(holders, [&](Rank rank) {
    return 2 * std::ranges::count(all, sum_of(rank), sum_of) > std::ssize(all);
  });
  std::ranges::sort(holders);
  return holders;
}

}  // namespace

Result<std::optional<wire::Alarm>> compare(Context& context, const Team& team, Step step,
                                           State& state) {
  const std::vector<std::uint64_t> own = own_checksums(team, state);
  std::vector<std::uint64_t> all(own.size() * team.members.size());
  engine::Operation gather(wire::Kind::compare, {.input = own, .output = all}, team.place());
  SF_TRY(context.run(gather));

  std::set<Rank> suspects;
  std::string text;
  for (std::size_t set = 0; set < own.size(); ++set) {
    const auto sum_of = [&](Rank rank) {
      return all[(static_cast<std::size_t>(team.place_of(rank)) * own.size()) + set];
    };
    for (const std::vector<Rank>& shard : team.sets[set]) {
      const std::vector<Rank> holders = recovery::only(shard, team.members);
      const std::vector<Rank> odd = odd_ones(holders, sum_of);
      suspects.insert(odd.begin(), odd.end());
      if (odd.empty() || !text.empty()) continue;
      text = odd.size() < holders.size()
                 ? fmt::format("the state \"{}\" of {} differs from its other copies",
                               team.names[set], name_ranks(odd))
                 : fmt::format("{} differ in the state \"{}\", and no copy has a majority",
                               name_ranks(odd), team.names[set]);
    }
  }
  if (suspects.empty()) return std::optional<wire::Alarm>();
  return std::optional(wire::Alarm{FaultKind::corrupted,
                                   fmt::format("before step {}, {}", number(step), text),
                                   std::nullopt,
                                   {suspects.begin(), suspects.end()}});
}

}  // namespace standfast::state
