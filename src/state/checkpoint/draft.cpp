#include "state/checkpoint/draft.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "base/try.hpp"
#include "kernels/checksum.hpp"
#include "state/checkpoint/shares.hpp"
#include "state/checkpoint/stored.hpp"

namespace standfast::state::checkpoint {

Status Draft::write(Head head, const Portion& portion, const std::function<void()>& midway) const {
  head.position = portion.own.position;
  head.stopping = portion.own.stopping;
  head.interludes = portion.own.interludes;
  Index index{std::move(head), portion.rank, portion.own.stop_requested};
  const auto write_all = [&]() -> Status {
    if (const std::error_code problem = folder_.make()) {
      return Error(ErrorKind::system, "cannot make its folder: " + problem.message());
    }
    clear(portion.rank);  // A dump may be asked for twice.
    SF_TRY(write_files(index, portion));
    if (midway) midway();
    const Result<Bytes> text = encode(index);
    SF_TRY(text);
    SF_TRY(put_small(unfinished_index_file(portion.rank), text.value(), index.files));
    return folder_.rename(unfinished_index_file(portion.rank), index_file(portion.rank));
  };
  if (folder_.has(kFailed)) return {};
  if (Status written = write_all(); !written.ok()) return give_up(std::move(written));
  if (folder_.has(kFailed)) clear({});
  return {};
}

Status Draft::write_files(Index& index, const Portion& portion) const {
  for (std::size_t set = 0; set < portion.parts.size(); ++set) {
    const Part& part = portion.parts[set];
    const Share& share = index.shares.emplace_back(share_of(part, index.rank));
    if (share.describes) {
      SF_TRY(
          put_small(description_file(set, part.shard, index.rank), part.description, index.files));
    }
    if (share.items.empty()) continue;
    const Result<Bytes> header = safetensors_header(share);
    SF_TRY(header);
    std::vector<std::span<const std::byte>> pieces{header.value()};
    for (const Share::Item& item : share.items) pieces.push_back(part.data[item.place]);
    SF_TRY(put(arrays_file(set, part.shard, index.rank), pieces, index.files));
  }
  return put_small(own_file(index.rank), portion.own.bytes, index.files);
}

Status Draft::put(const std::string& name, std::span<const std::span<const std::byte>> pieces,
                  Files& files) const {
  const Result<Digest> digest = folder_.write(name, pieces);
  SF_TRY(digest);
  files[name] = digest.value();
  return {};
}

Status Draft::put_small(const std::string& name, std::span<const std::byte> bytes,
                        Files& files) const {
  if (bytes.size() > kSmallFileBytes)
    return Error(ErrorKind::system, name + " is too large: the limit is 1 GiB");
  return bytes.empty() ? Status() : put(name, std::array{bytes}, files);
}

Result<bool> Draft::seal(std::span<const Rank> members) const {
  const std::vector<std::string> names = folder_.names();
  const std::set<std::string> present(names.begin(), names.end());
  const auto has_written = [&](Rank rank) { return present.contains(index_file(rank)); };
  if (members.empty() || !std::ranges::all_of(members, has_written)) return false;

  const std::error_code problem = folder_.claim(kManifest);
  if (problem == std::errc::file_exists || problem == std::errc::no_such_file_or_directory) {
    return false;
  }
  Status published =
      problem ? Error(ErrorKind::system, "cannot seal it: " + problem.message()) : publish(members);
  if (published.ok()) return true;
  SF_TRY(give_up(std::move(published)));
  return false;
}

Result<bool> Draft::seal_alone() const {
  folder_.remove(kManifest);
  return seal(members());
}

Status Draft::publish(std::span<const Rank> members) const {
  std::vector<Index> indexes;
  for (const Rank rank : members) {
    const std::string name = index_file(rank);
    const Result<Bytes> text = folder_.slurp(name);
    SF_TRY(text);
    Result<Index> index = decode_index(text.value(), name);
    SF_TRY(index);
    index.value().files[name] = {text.value().size(), kernels::checksum(text.value())};
    indexes.push_back(std::move(index).value());
  }
  Result<Manifest> manifest = manifest_of(indexes);
  SF_TRY(manifest);
  for (const auto& [name, digest] : manifest.value().files) SF_TRY(folder_.measure(name, digest));
  const Result<Bytes> text = encode(manifest.value());
  SF_TRY(text);
  SF_TRY(put_small(std::string(kManifest), text.value(), manifest.value().files));
  SF_TRY(folder_.sync());

  // A dump can meet a periodic checkpoint of the same state. The better one stays.
  const Entry sealed{entry_.stamp};
  if (shelf_.root().has(name_of(sealed))) {
    const Result<Stored> twin = Stored::open(shelf_.root(), entry_.stamp);
    if (twin.ok() && twin.value().measure().ok() &&
        (twin.value().head().verified || !manifest.value().head.verified)) {
      shelf_.discard(entry_);
      return {};
    }
    shelf_.discard(sealed);
  }
  Status moved = shelf_.move(entry_, Standing::sealed);
  // The twin may have come in just now.
  if (moved.ok() || !shelf_.root().has(name_of(sealed)) || !folder_.has(kManifest)) return moved;
  shelf_.discard(entry_);
  return {};
}

std::vector<Rank> Draft::members() const {
  for (const std::string& name : folder_.names()) {
    const std::optional<Rank> writer = writer_of(name);
    if (!writer || name != index_file(*writer)) continue;
    const Result<Bytes> text = folder_.slurp(name);
    if (!text.ok()) continue;
    const Result<Index> index = decode_index(text.value(), name);
    if (index.ok()) return index.value().head.members;
  }
  return {};
}

Status Draft::give_up(Status cause) const {
  // The mark comes first: a rank that finishes after the clearing finds it, and clears again.
  const std::error_code problem = folder_.claim(kFailed);
  clear({});
  if (problem == std::errc::file_exists) return {};
  if (problem && !folder_.claim(kFailed)) clear({});  // A full disk has room for it now.
  return cause;
}

void Draft::give_up_unless_left_to(std::span<const Rank> writers) const {
  std::vector<Rank> expected = members();
  const std::vector<std::string> names = folder_.names();
  if (names.empty()) return;  // It may only be that the folder cannot be listed just now.
  for (const std::string& name : names) {
    if (const std::optional<Rank> writer = writer_of(name)) expected.push_back(*writer);
  }
  const std::set<std::string> present(names.begin(), names.end());
  const auto is_lost = [&](Rank rank) {
    return !present.contains(index_file(rank)) && std::ranges::count(writers, rank) == 0;
  };
  if (std::ranges::any_of(expected, is_lost)) static_cast<void>(give_up({}));
}

void Draft::clear(std::optional<Rank> rank) const {
  for (const std::string& name : folder_.names()) {
    const std::optional<Rank> writer = writer_of(name);
    if (rank ? writer == rank : writer || name == kManifest) folder_.remove(name);
  }
}

}  // namespace standfast::state::checkpoint
