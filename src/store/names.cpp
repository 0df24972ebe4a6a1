#include "store/names.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/try.hpp"

namespace standfast::store {
namespace {

Result<std::vector<Rank>> ranks_of(const wire::Layout& layout, std::optional<int> space) {
  std::vector<Rank> ranks = all_ranks(layout.sites.size());
  if (!space) return ranks;
  std::erase_if(ranks,
                [&](Rank rank) { return std::cmp_not_equal(layout.site(rank).space, *space); });
  if (!ranks.empty()) return ranks;
  return Error(ErrorKind::invalid_argument, fmt::format("the job has no namespace {}", *space));
}

}  // namespace

Result<Rank> resolve_one(const wire::Layout& layout, const Who& name) {
  if (!name.rank) return Error(ErrorKind::invalid_argument, "a wildcard does not name one rank");
  const Result<std::vector<Rank>> ranks = ranks_of(layout, name.space);
  SF_TRY(ranks);
  const int rank = *name.rank;
  if (rank >= 0 && rank < std::ssize(ranks.value()))
    return ranks.value()[static_cast<std::size_t>(rank)];
  return Error(ErrorKind::invalid_argument,
               fmt::format("{} has no rank {}: its size is {}",
                           name.space ? fmt::format("namespace {}", *name.space) : "the job", rank,
                           ranks.value().size()));
}

Result<std::vector<Rank>> resolve(const wire::Layout& layout, std::span<const Who> names) {
  std::set<Rank> named;
  for (const Who& name : names) {
    if (name.rank) {
      const Result<Rank> rank = resolve_one(layout, name);
      SF_TRY(rank);
      named.insert(rank.value());
    } else {
      const Result<std::vector<Rank>> ranks = ranks_of(layout, name.space);
      SF_TRY(ranks);
      named.insert(ranks.value().begin(), ranks.value().end());
    }
  }
  return std::vector(named.begin(), named.end());
}

Result<Extent> extent_of(const wire::Layout& layout, Rank self, std::optional<int> space) {
  const Result<std::vector<Rank>> ranks = ranks_of(layout, space);
  SF_TRY(ranks);
  Extent extent;
  std::set<std::uint32_t> hosts;
  std::set<std::uint32_t> spaces;
  for (const Rank rank : ranks.value()) {
    extent.ranks.push_back(number(rank));
    if (layout.together(rank, self)) extent.local_peers.push_back(number(rank));
    hosts.insert(layout.site(rank).host);
    spaces.insert(layout.site(rank).space);
  }
  extent.hosts = static_cast<int>(hosts.size());
  extent.spaces = static_cast<int>(spaces.size());
  return extent;
}

Location location_of(const wire::Layout& layout, Rank rank) {
  const wire::Site& site = layout.site(rank);
  const auto before = std::span(layout.sites).first(index_of(rank));
  return {number(rank),
          static_cast<int>(site.space),
          static_cast<int>(std::ranges::count(before, site.space, &wire::Site::space)),
          static_cast<int>(site.local_rank),
          static_cast<int>(site.host),
          layout.host_of(rank).name};
}

}  // namespace standfast::store
