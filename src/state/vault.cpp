#include "state/vault.hpp"

#include <fmt/core.h>

#include <set>

#include "base/try.hpp"
#include "kernels/checksum.hpp"
#include "os/memory.hpp"

namespace standfast::state {
namespace {

struct Tag {
  std::uint64_t step = 0;
  std::uint64_t size = 0;
  std::uint64_t position = 0;
  std::uint64_t stop_requested = 0;
  std::uint64_t checksum = 0;
  Interludes interludes{};
};

// The file is sparse: a shelf takes memory only for what is put on it.
constexpr std::size_t kShelfBytes = sizeof(Tag) + limits::kOwnStateBytes;
static_assert(3 * limits::kRecordBytes < limits::kOwnStateBytes);
static_assert(4 * kShelfBytes < Vault::kSnapshotsOffset);

}  // namespace

Status Vault::save(Step step, const Own& own) { return put(shelf_for(step), step, own); }

Status Vault::amend(Step step, const Own& own) { return put(Shelf::amended, step, own); }

Status Vault::reset(Step step, const Own& own) {
  for (const Shelf shelf : {Shelf::even, Shelf::odd, Shelf::amended}) {
    const Tag blank;
    const std::size_t offset = number(shelf) * kShelfBytes;
    SF_TRY(os::write_at(file_, offset, std::as_bytes(std::span(&blank, 1))));
    deposit(offset, sizeof blank);
  }
  SF_TRY(await_buddy());
  return save(step, own);
}

Result<Own> Vault::load(Step step) const {
  for (const Shelf shelf : {Shelf::amended, shelf_for(step)}) {
    if (std::optional<Entry> entry = get(shelf); entry && entry->step == step)
      return std::move(entry->own);
  }
  return Error(ErrorKind::system,
               fmt::format("no per-rank state is kept for step {}", number(step)));
}

std::vector<Step> Vault::steps() const {
  std::set<Step> found;
  for (const Shelf shelf : {Shelf::even, Shelf::odd, Shelf::amended}) {
    if (const std::optional<Entry> entry = get(shelf)) found.insert(entry->step);
  }
  return {found.begin(), found.end()};
}

Status Vault::mark(Step step) { return write(shelf_for(step), step, {}); }

Status Vault::save_record(std::span<const std::byte> record) {
  return put(Shelf::record, Step{}, {Bytes(record.begin(), record.end())});
}

std::optional<Bytes> Vault::load_record() const {
  std::optional<Entry> entry = get(Shelf::record);
  return entry ? std::optional(std::move(entry->own.bytes)) : std::nullopt;
}

void Vault::deposit(std::size_t offset, std::size_t size) {
  if (!buddied()) return;
  courier_.send(offset, size);
  ++in_transit_;
}

Status Vault::await_buddy() {
  for (; in_transit_ > 0; --in_transit_) SF_TRY(courier_.await_one());
  return {};
}

Status Vault::put(Shelf shelf, Step step, const Own& own) {
  SF_TRY(write(shelf, step, own));
  deposit(number(shelf) * kShelfBytes, sizeof(Tag) + own.bytes.size());
  return await_buddy();
}

Status Vault::write(Shelf shelf, Step step, const Own& own) {
  if (own.bytes.size() > limits::kOwnStateBytes) {
    return Error(ErrorKind::invalid_argument,
                 fmt::format("per-rank state has {} bytes, and the limit is {} MiB",
                             own.bytes.size(), limits::kOwnStateBytes / limits::kMiB));
  }
  const std::size_t offset = number(shelf) * kShelfBytes;
  const Tag tag{number(step),
                own.bytes.size(),
                own.position,
                own.stop_requested ? 1U : 0U,
                kernels::checksum(own.bytes),
                own.interludes};
  SF_TRY(os::write_at(file_, offset + sizeof tag, own.bytes));
  return os::write_at(file_, offset, std::as_bytes(std::span(&tag, 1)));
}

std::optional<Vault::Entry> Vault::get(Shelf shelf) const {
  const std::size_t offset = number(shelf) * kShelfBytes;
  Tag tag;
  if (!os::read_at(file_, offset, std::as_writable_bytes(std::span(&tag, 1))) ||
      tag.size > limits::kOwnStateBytes) {
    return std::nullopt;
  }
  Entry entry{Step{tag.step},
              {Bytes(tag.size), tag.position, tag.stop_requested != 0, false, tag.interludes}};
  if (!os::read_at(file_, offset + sizeof tag, entry.own.bytes) ||
      kernels::checksum(entry.own.bytes) != tag.checksum) {
    return std::nullopt;
  }
  return entry;
}

}  // namespace standfast::state
