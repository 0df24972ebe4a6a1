#include "state/vault.hpp"

#include <fmt/core.h>

#include "base/limits.hpp"
#include "base/try.hpp"
#include "kernels/checksum.hpp"
#include "os/memory.hpp"

namespace standfast::state {
namespace {

struct Label {
  std::uint64_t step = 0;
  std::uint64_t size = 0;
  std::uint64_t flag = 0;
  std::uint64_t checksum = 0;
};

// The file is sparse: a shelf takes memory only for what is put on it.
constexpr std::size_t kShelfBytes = sizeof(Label) + limits::kOwnStateBytes;
static_assert(3 * limits::kRecordBytes < limits::kOwnStateBytes);

}  // namespace

Status Vault::save(Step step, const Snapshot& snapshot) {
  return put(shelf_for(step), step, snapshot.bytes, snapshot.stop_requested);
}

Status Vault::amend(Step step, const Snapshot& snapshot) {
  return put(Shelf::amended, step, snapshot.bytes, snapshot.stop_requested);
}

std::optional<Snapshot> Vault::load(Step step) const {
  std::optional<Snapshot> amended = get(Shelf::amended, step);
  return amended ? std::move(amended) : get(shelf_for(step), step);
}

Status Vault::save_record(std::span<const std::byte> record) {
  return put(Shelf::record, Step{}, record, false);
}

std::optional<Bytes> Vault::load_record() const {
  std::optional<Snapshot> entry = get(Shelf::record, Step{});
  return entry ? std::optional(std::move(entry->bytes)) : std::nullopt;
}

Status Vault::put(Shelf shelf, Step step, std::span<const std::byte> bytes, bool flag) {
  if (bytes.size() > limits::kOwnStateBytes) {
    return Error(ErrorKind::invalid_argument,
                 fmt::format("per-rank state has {} bytes, and the limit is {} MiB", bytes.size(),
                             limits::kOwnStateBytes / limits::kMiB));
  }
  const std::size_t offset = number(shelf) * kShelfBytes;
  const Label label{number(step), bytes.size(), flag ? 1U : 0U, kernels::checksum(bytes)};
  SF_TRY(os::write_at(file_, offset + sizeof label, bytes));
  SF_TRY(os::write_at(file_, offset, std::as_bytes(std::span(&label, 1))));
  return deposit_ ? deposit_(offset, sizeof label + bytes.size()) : Status();
}

std::optional<Snapshot> Vault::get(Shelf shelf, Step step) const {
  const std::size_t offset = number(shelf) * kShelfBytes;
  Label label;
  if (!os::read_at(file_, offset, std::as_writable_bytes(std::span(&label, 1))) ||
      label.step != number(step) || label.size > limits::kOwnStateBytes) {
    return std::nullopt;
  }
  Snapshot entry{Bytes(label.size), label.flag != 0};
  if (!os::read_at(file_, offset + sizeof label, entry.bytes) ||
      kernels::checksum(entry.bytes) != label.checksum) {
    return std::nullopt;
  }
  return entry;
}

}  // namespace standfast::state
