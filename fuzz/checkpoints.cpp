// A checkpoint's names, manifest and indexes. An input gets a true checksum, or none would pass.

#include <fmt/core.h>

#include <array>

#include "base/limits.hpp"
#include "kernels/checksum.hpp"
#include "parser.hpp"
#include "scratch.hpp"
#include "state/checkpoint/names.hpp"
#include "state/checkpoint/shares.hpp"
#include "state/checkpoint/stored.hpp"

namespace standfast::fuzz {
namespace {

using namespace state::checkpoint;

constexpr wire::Stamp kStamp{ViewId{1}, Step{3}};
constexpr Rank kSelf{0};
constexpr std::string_view kArrays = "head0123456789abcdefWXYZ";

std::string sealed(std::string_view rest) {
  return fmt::format(R"({{"xxh3": "{:016x}",{})", kernels::checksum(bytes_of(rest)), rest);
}

std::string unsealed(const Result<Bytes>& text) {
  return text_of(text.value()).substr(sealed("").size());
}

Digest store(const std::string& file, std::string_view content) {
  put_file(name_of(Entry{kStamp}) + "/" + file, content);
  return {content.size(), kernels::checksum(bytes_of(content))};
}

/// Of a job of one rank. Its files are in place.
const Index& good_index() {
  static const Index stored_index = [] {
    const Share share{"replicated",
                      0,
                      1,
                      2,
                      true,
                      {{0, {"a", DataType::int64, {2}, 16}}, {1, {"b", DataType::int32, {1}, 4}}}};
    Index index{{kStamp, 1, {kSelf}, true, 12, false, {1, 2}}, kSelf, false, {share}};
    index.files[arrays_file(0, 0, kSelf)] = store(arrays_file(0, 0, kSelf), kArrays);
    index.files[own_file(kSelf)] = store(own_file(kSelf), "own");
    return index;
  }();
  return stored_index;
}

/// Stores the index, and returns the manifest that goes with it.
Manifest manifest_with(std::string_view index) {
  Manifest manifest = manifest_of(std::array{good_index()}).value();
  manifest.files[index_file(kSelf)] = store(index_file(kSelf), index);
  return manifest;
}

/// As a rank does. Whatever the lists say, a load that succeeds gives the stored bytes.
bool load(std::string_view manifest) {
  store(std::string(kManifest), manifest);
  std::vector<std::int64_t> a(2);
  std::vector<std::int32_t> b(1);
  Memory memory;
  memory.replicated(a, "a").replicated(b, "b");
  const state::Team team{kSelf, 1, {kSelf}, {"replicated"}, {{{kSelf}}}};
  Result<Stored> stored = Stored::open(Folder(scratch()), kStamp);
  const bool loaded = stored.ok() && stored.value().match(team).ok() &&
                      stored.value().audit(team).ok() &&
                      stored.value().read_sets(team, memory).ok();
  if (!loaded) return false;
  for (const Array& array : memory.lend(0).arrays)
    SF_CHECK(kArrays.find(text_of(array.bytes)) != std::string_view::npos);
  return stored.value().read_own(kSelf).ok();
}

void check_lists(const Head& head, const Files& files) {
  for (const Rank rank : head.members) SF_CHECK(index_of(rank) < limits::kRanks);
  for (const auto& [name, digest] : files) SF_CHECK(name.find('/') == std::string::npos);
}

bool read_manifest(std::string_view input) {
  const std::string text = sealed(input);
  SF_CHECK(!decode_manifest(bytes_of(text + " ")).ok());
  const Result<Manifest> manifest = decode_manifest(bytes_of(text));
  if (!manifest.ok()) return false;
  check_lists(manifest.value().head, manifest.value().files);
  const Bytes again = encode(manifest.value()).value();
  SF_CHECK(encode(decode_manifest(again).value()).value() == again);
  manifest_with(text_of(encode(good_index()).value()));
  load(text);
  return true;
}

Seeds sow_manifests() {
  Manifest manifest = manifest_with(text_of(encode(good_index()).value()));
  Seeds seeds{unsealed(encode(manifest))};
  SF_CHECK(load(sealed(seeds.front())));
  manifest.head.members = all_ranks(4);
  manifest.sets.push_back({"sharded", {{Rank{0}, Rank{2}}, {Rank{1}, Rank{3}}}});
  seeds.push_back(unsealed(encode(manifest)));
  return seeds;
}

const Parser kManifests{"manifest", read_manifest, sow_manifests};

bool read_index(std::string_view input) {
  const std::string text = sealed(input);
  const Result<Index> index = decode_index(bytes_of(text), "index");
  if (!index.ok()) return false;
  check_lists(index.value().head, index.value().files);
  const Bytes again = encode(index.value()).value();
  SF_CHECK(encode(decode_index(again, "index").value()).value() == again);
  // Whoever seals a checkpoint must not write what cannot be read.
  for (const auto& indexes : {std::vector{index.value()}, {good_index(), index.value()}}) {
    const Result<Manifest> manifest = manifest_of(indexes);
    if (manifest.ok()) SF_CHECK(decode_manifest(encode(manifest.value()).value()).ok());
  }
  load(text_of(encode(manifest_with(text)).value()));
  return true;
}

Seeds sow_indexes() {
  Index other = good_index();
  other.rank = Rank{1};
  other.shares = {{"replicated", 0, 1, 2}, {"sharded", 1, 2}};
  return {unsealed(encode(good_index())), unsealed(encode(other))};
}

const Parser kIndexes{"index", read_index, sow_indexes};

bool read_name(std::string_view name) {
  const std::optional<Entry> entry = entry_named(name);
  const std::optional<Rank> writer = writer_of(name);
  if (entry) SF_CHECK(name_of(*entry) == name && !is_ours(name));
  if (writer) {
    SF_CHECK(index_of(*writer) < limits::kRanks && is_ours(name));
    SF_CHECK(name.find(fmt::format("rank-{}.", number(*writer))) != std::string_view::npos);
  }
  if (entry || is_ours(name))
    SF_CHECK(name.find_first_of(std::string("/\0", 2)) == std::string::npos);
  return entry || is_ours(name);
}

Seeds sow_names() {
  constexpr Rank kRank{17};
  Seeds seeds{index_file(kRank),        unfinished_index_file(kRank),  own_file(kRank),
              arrays_file(1, 2, kRank), description_file(1, 2, kRank), std::string(kManifest)};
  using enum Standing;
  for (const Standing standing : {Standing::sealed, partial, damaged, abandoned, doomed})
    seeds.push_back(name_of(Entry{kStamp, standing, 5}));
  return seeds;
}

const Parser kNames{"name", read_name, sow_names};

}  // namespace
}  // namespace standfast::fuzz
