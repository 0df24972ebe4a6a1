#include "state/checkpoint/shares.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/limits.hpp"
#include "base/try.hpp"

namespace standfast::state::checkpoint {
namespace {

Error discord() { return {ErrorKind::system, "the ranks disagree on what the state is"}; }

Result<Manifest::Set> set_of(std::span<const Index* const> holders, std::size_t set) {
  const Share& first = holders.front()->shares[set];
  if (first.shards > limits::kRanks) return discord();
  Manifest::Set whole{first.set, std::vector<std::vector<Rank>>(first.shards)};
  std::vector<std::vector<const Share*>> by_shard(first.shards);
  for (const Index* index : holders) {
    const Share& share = index->shares[set];
    if (share.set != first.set || share.shard >= first.shards) return discord();
    whole.writers[share.shard].push_back(index->rank);
    by_shard[share.shard].push_back(&share);
  }
  for (std::size_t shard = 0; shard < by_shard.size(); ++shard) {
    if (const auto joined = join(by_shard[shard]); !joined.ok()) {
      return Error(ErrorKind::system, fmt::format("in shard {} of the set \"{}\", {}", shard,
                                                  first.set, joined.error().message()));
    }
  }
  return whole;
}

}  // namespace

Share share_of(const Part& part, Rank rank) {
  Share share{part.set, part.shard, part.shards, part.labels.size(),
              part.keepers.empty() || part.keepers.front() == rank};
  for (std::size_t place = 0; place < part.labels.size(); ++place) {
    if (part.keepers[place] == rank) share.items.push_back({place, part.labels[place]});
  }
  // With the widest elements first, every array is aligned, and safetensors allows no gaps.
  std::ranges::stable_sort(share.items, std::ranges::greater(),
                           [](const Share::Item& item) { return size_of(item.label.type); });
  return share;
}

Result<std::vector<Label>> join(std::span<const Share* const> shares) {
  const Error gap(ErrorKind::system, "the ranks' arrays do not make up the whole");
  std::size_t total = 0;
  for (const Share* share : shares) total += share->items.size();
  std::vector<Label> labels(total);
  std::vector<bool> filled(total);
  bool described = false;
  for (const Share* share : shares) {
    if (share->total != total) return gap;
    described = described || share->describes;
    for (const auto& [place, label] : share->items) {
      if (place >= total || filled[place]) return gap;
      filled[place] = true;
      labels[place] = label;
    }
  }
  if (!described) return gap;
  return labels;
}

Result<Manifest> manifest_of(std::span<const Index> indexes) {
  Manifest manifest{indexes.front().head};
  std::vector<const Index*> holders;
  for (const Index& index : indexes) {
    if (index.head.members != manifest.head.members) return discord();
    manifest.head.verified = manifest.head.verified && index.head.verified;
    manifest.files.insert(index.files.begin(), index.files.end());
    if (index.shares.empty()) continue;
    holders.push_back(&index);
    if (index.shares.size() != holders.front()->shares.size()) return discord();
  }
  for (std::size_t set = 0; !holders.empty() && set < holders.front()->shares.size(); ++set) {
    Result<Manifest::Set> whole = set_of(holders, set);
    SF_TRY(whole);
    manifest.sets.push_back(std::move(whole).value());
  }
  return manifest;
}

}  // namespace standfast::state::checkpoint
