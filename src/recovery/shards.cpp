#include "recovery/shards.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <string>
#include <utility>

#include "base/try.hpp"

namespace standfast::recovery {
namespace {

Error misdeclared(const wire::Set& set, const std::string& flaw) {
  return {ErrorKind::invalid_argument, fmt::format("the set \"{}\" {}", set.name, flaw)};
}

Result<Shards> listed(const wire::Set& set, std::size_t size) {
  if (set.count != 0 || set.shift != 0)
    return misdeclared(set, "has lists of holders, and a count or a shift too");
  std::vector<bool> seen(size);
  for (const std::vector<Rank>& holders : set.holders) {
    if (holders.empty()) return misdeclared(set, "has a shard with no holder");
    for (const Rank rank : holders) {
      if (index_of(rank) >= size) {
        return misdeclared(
            set, fmt::format("names rank {}, and the job has {} ranks", number(rank), size));
      }
      if (seen[index_of(rank)])
        return misdeclared(set, fmt::format("names rank {} twice", number(rank)));
      seen[index_of(rank)] = true;
    }
  }
  if (const auto unseen = std::ranges::find(seen, false); unseen != seen.end())
    return misdeclared(set, fmt::format("gives rank {} no shard", unseen - seen.begin()));
  return set.holders;
}

Result<Shards> counted(const wire::Set& set, std::size_t size) {
  if (set.count < 0 || set.shift < 0) return misdeclared(set, "has a negative count or shift");
  const std::size_t count = set.count != 0 ? static_cast<std::size_t>(set.count) : size;
  if (size % count != 0)
    return misdeclared(set, fmt::format("has {} copies, which {} ranks cannot hold", count, size));
  const std::size_t shift = set.shift != 0 ? static_cast<std::size_t>(set.shift) : size / count;
  if (size % (count * shift) != 0) {
    return misdeclared(
        set, fmt::format("has {} copies with a shift of {}, and {} ranks are no multiple of {}",
                         count, shift, size, count * shift));
  }
  Shards shards(size / count);
  for (std::size_t rank = 0; rank < size; ++rank)
    shards[(rank / (count * shift) * shift) + (rank % shift)].push_back(rank_at(rank));
  return shards;
}

Status check_limits(std::span<const wire::Set> sets) {
  if (sets.size() > kSets) {
    return Error(
        ErrorKind::invalid_argument,
        fmt::format("there are {} sets of state, and the limit is {}", sets.size(), kSets));
  }
  std::size_t holders = 0;
  std::set<std::string> names;
  for (const wire::Set& set : sets) {
    if (set.name.empty() || set.name.size() > kSetNameBytes) {
      return Error(ErrorKind::invalid_argument,
                   fmt::format("a set's name must have 1 to {} bytes", kSetNameBytes));
    }
    if (!names.insert(set.name).second) return misdeclared(set, "is declared in two ways");
    for (const std::vector<Rank>& shard : set.holders) holders += shard.size();
  }
  if (holders <= kListedHolders) return {};
  return Error(
      ErrorKind::invalid_argument,
      fmt::format("the sets list {} holders, and the limit is {}", holders, kListedHolders));
}

/// Adds the ranks that have the same place among their shard's holders as one of `ranks`.
void widen(const Shards& shards, std::set<Rank>& ranks) {
  std::set<std::size_t> copies;
  for (const std::vector<Rank>& holders : shards) {
    for (std::size_t copy = 0; copy < holders.size(); ++copy) {
      if (ranks.contains(holders[copy])) copies.insert(copy);
    }
  }
  for (const std::vector<Rank>& holders : shards) {
    for (const std::size_t copy : copies) {
      if (copy < holders.size()) ranks.insert(holders[copy]);
    }
  }
}

}  // namespace

Result<std::vector<Shards>> shards_of(std::span<const wire::Set> sets, std::size_t size) {
  SF_TRY(check_limits(sets));
  std::vector<Shards> all;
  for (const wire::Set& set : sets) {
    Result<Shards> shards = set.holders.empty() ? counted(set, size) : listed(set, size);
    SF_TRY(shards);
    all.push_back(std::move(shards).value());
  }
  return all;
}

std::size_t shard_of(const Shards& shards, Rank rank) {
  const auto has_it = [&](const auto& holders) { return std::ranges::count(holders, rank) > 0; };
  return static_cast<std::size_t>(std::ranges::find_if(shards, has_it) - shards.begin());
}

std::vector<Rank> only(std::span<const Rank> ranks, std::span<const Rank> among) {
  std::vector<Rank> kept;
  std::ranges::copy_if(ranks, std::back_inserter(kept),
                       [&](Rank rank) { return std::ranges::binary_search(among, rank); });
  return kept;
}

std::set<Rank> replicas_of(std::span<const Shards> sets, std::set<Rank> ranks) {
  for (std::size_t before = 0; before != ranks.size();) {
    before = ranks.size();
    for (const Shards& shards : sets) widen(shards, ranks);
  }
  return ranks;
}

bool cover(std::span<const Shards> sets, std::span<const Rank> ranks) {
  const auto is_held = [&](const auto& holders) { return !only(holders, ranks).empty(); };
  return std::ranges::all_of(
      sets, [&](const Shards& shards) { return std::ranges::all_of(shards, is_held); });
}

}  // namespace standfast::recovery
