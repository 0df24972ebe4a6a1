#include "state/checkpoint/stored.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/try.hpp"
#include "state/checkpoint/names.hpp"
#include "state/checkpoint/shares.hpp"

namespace standfast::state::checkpoint {
namespace {

Error misfit(std::string text) { return {ErrorKind::invalid_argument, std::move(text)}; }

Status match_shards(const Manifest::Set& set, const recovery::Shards& shards) {
  if (set.writers.size() != shards.size()) {
    return misfit(fmt::format("it has the set \"{}\" in {} shards, and this job has it in {}",
                              set.name, set.writers.size(), shards.size()));
  }
  for (std::size_t shard = 0; shard < shards.size(); ++shard) {
    for (const Rank writer : set.writers[shard]) {
      if (std::ranges::count(shards[shard], writer) > 0) continue;
      return misfit(
          fmt::format("rank {} held shard {} of the set \"{}\", and in this job holds another",
                      number(writer), shard, set.name));
    }
  }
  return {};
}

}  // namespace

Result<Stored> Stored::open(const Folder& root, wire::Stamp stamp) {
  Folder folder = root / name_of(Entry{stamp});
  const Result<Bytes> text = folder.slurp(kManifest);
  SF_TRY(text);
  Result<Manifest> manifest = decode_manifest(text.value());
  SF_TRY(manifest);
  if (const wire::Stamp inside = manifest.value().head.stamp; inside != stamp) {
    return Error(ErrorKind::system,
                 fmt::format("{} is that of {}", kManifest, name_of(Entry{inside})));
  }
  return Stored(std::move(folder), std::move(manifest).value());
}

Status Stored::measure() const {
  for (const auto& [name, digest] : manifest_.files) SF_TRY(folder_.measure(name, digest));
  return {};
}

std::size_t Stored::set_named(const std::string& name) const {
  return std::ranges::find(manifest_.sets, name, &Manifest::Set::name) - manifest_.sets.begin();
}

Status Stored::match(const Team& team) const {
  if (head().size != team.size) {
    return misfit(
        fmt::format("it was written by a job of {} ranks, and this one has {}; each rank has state "
                    "of its own, so a checkpoint loads only in a job of the same size",
                    head().size, team.size));
  }
  for (const Manifest::Set& set : manifest_.sets) {
    if (std::ranges::count(team.names, set.name) > 0) continue;
    return misfit(fmt::format("it has the set \"{}\", and this job has none such", set.name));
  }
  for (std::size_t set = 0; set < team.names.size(); ++set) {
    const std::size_t stored = set_named(team.names[set]);
    if (stored == manifest_.sets.size()) {
      return misfit(fmt::format("it lacks the set \"{}\"", team.names[set]));
    }
    SF_TRY(match_shards(manifest_.sets[stored], team.sets[set]));
  }
  return {};
}

Status Stored::audit(const Team& team) const {
  for (const auto& [name, digest] : manifest_.files) {
    // Its writer, whose host may still have it in cache, or else the next member.
    const std::size_t place = team.place_of(*writer_of(name));
    if (team.members[place % team.members.size()] == team.self) SF_TRY(folder_.read(name, digest));
  }
  return {};
}

Digest Stored::digest_of(const std::string& file) const {
  return manifest_.files.contains(file) ? manifest_.files.at(file) : Digest();
}

Result<Bytes> Stored::read_small(const std::string& file) const {
  const Digest digest = digest_of(file);
  if (digest.bytes > kSmallFileBytes)
    return Error(ErrorKind::system, file + " is too large: the limit is 1 GiB");
  Bytes content(digest.bytes);
  if (!content.empty()) SF_TRY(folder_.read(file, digest, std::array{std::span(content)}));
  return content;
}

Result<const Index*> Stored::index_by(Rank rank) {
  if (!indexes_.contains(rank)) {
    const Result<Bytes> text = read_small(index_file(rank));
    SF_TRY(text);
    Result<Index> index = decode_index(text.value(), index_file(rank));
    SF_TRY(index);
    indexes_.emplace(rank, std::move(index).value());
  }
  return &indexes_.at(rank);
}

Status Stored::read_sets(const Team& team, State& state) {
  for (std::size_t set = 0; set < team.names.size(); ++set) SF_TRY(read_set(team, set, state));
  return {};
}

Status Stored::read_set(const Team& team, std::size_t set, State& state) {
  const std::size_t stored = set_named(team.names[set]);
  const auto shard = static_cast<std::uint32_t>(recovery::shard_of(team.sets[set], team.self));
  const std::vector<Rank>& writers = manifest_.sets[stored].writers[shard];
  std::vector<const Share*> shares;
  Rank describer{};
  for (const Rank writer : writers) {
    const Result<const Index*> index = index_by(writer);
    SF_TRY(index);
    if (stored >= index.value()->shares.size()) {
      return Error(ErrorKind::system, index_file(writer) + " lacks a set");
    }
    shares.push_back(&index.value()->shares[stored]);
    if (shares.back()->describes) describer = writer;
  }
  const Result<std::vector<Label>> labels = join(shares);
  SF_TRY(labels);
  const Result<Bytes> description = read_small(description_file(stored, shard, describer));
  SF_TRY(description);
  const Result<std::vector<Array>> room =
      make_room(state, set, description.value(), labels.value(), "the checkpoint");
  if (!room.ok()) return misfit(room.error().message());

  for (std::size_t at = 0; at < writers.size(); ++at) {
    std::vector<std::span<std::byte>> tail;
    for (const Share::Item& item : shares[at]->items)
      tail.push_back(room.value()[item.place].bytes);
    const std::string file = arrays_file(stored, shard, writers[at]);
    if (!tail.empty()) SF_TRY(folder_.read(file, digest_of(file), tail));
  }
  return {};
}

Result<std::optional<Own>> Stored::read_own(Rank rank) {
  if (std::ranges::count(head().members, rank) == 0) return std::optional<Own>();
  const Result<const Index*> index = index_by(rank);
  SF_TRY(index);
  Result<Bytes> bytes = read_small(own_file(rank));
  SF_TRY(bytes);
  return std::optional(Own{std::move(bytes).value(), head().position, index.value()->stop_requested,
                           head().stopping, head().interludes});
}

}  // namespace standfast::state::checkpoint
