#include "state/slot.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/bytes.hpp"
#include "base/try.hpp"
#include "kernels/digest.hpp"
#include "os/headroom.hpp"
#include "os/memory.hpp"
#include "os/sparse.hpp"
#include "wire/codec.hpp"

namespace standfast::state {
namespace {

using limits::kMiB;

constexpr std::size_t kPage = 64 * limits::kKiB;  // The largest that a kernel may have.
constexpr std::size_t kBodyOffset = kPage;
constexpr std::size_t kMarkOffset = Slot::kBytes - kPage;
constexpr std::size_t kBodyBytes = kMarkOffset - kBodyOffset;

constexpr std::size_t kSpareBytes = 64 * kMiB;  // Of the host's memory, left for all else.
// Memory is taken in such steps, so that ranks that grow at one time see what the others take.
constexpr std::size_t kGrowthBytes = 32 * kMiB;
constexpr std::size_t kStreamingFrom = 4 * kMiB;  // Such a snapshot would only empty the cache.

constexpr std::size_t round_up(std::size_t bytes, std::size_t grain) {
  return (bytes + grain - 1) / grain * grain;
}

/// Each array begins at a line.
std::size_t room_for(std::size_t bytes) { return round_up(bytes, kernels::Digest::kLine); }

std::size_t written_in(const os::Fd& file, os::Stretch stretch) {
  std::size_t bytes = 0;
  const std::size_t end = stretch.offset + stretch.size;
  while (const auto found = os::first_written(file, stretch, kGrowthBytes)) {
    bytes += found->size;
    stretch.offset = found->offset + found->size;
    stretch.size = end - stretch.offset;
  }
  return bytes;
}

}  // namespace

std::string name_bytes(double bytes) {
  constexpr std::array kUnits{"KiB", "MiB", "GiB", "TiB"};
  std::size_t unit = 0;
  for (bytes /= limits::kKiB; bytes >= limits::kKiB && unit + 1 < kUnits.size(); ++unit)
    bytes /= limits::kKiB;
  return fmt::format("{:.1f} {}", bytes, kUnits[unit]);
}

Status check_memory(double bytes, std::string_view need) {
  const os::Headroom room = os::headroom();
  const auto free = static_cast<double>(room.bytes - std::min(room.bytes, kSpareBytes));
  if (bytes <= free) return {};
  const std::string limit =
      room.cgroup.empty() ? "" : fmt::format(" under the limit of the cgroup {}", room.cgroup);
  return Error(ErrorKind::system,
               fmt::format("{}, and only {} is available{}", need, name_bytes(free), limit));
}

std::uint64_t Slot::Seal::own_sum() const {
  return kernels::checksum(std::as_bytes(std::span(this, 1)).first(sizeof(Seal) - sizeof sum));
}

Slot::Mark Slot::mark() const {
  Mark mark;
  const bool found = os::read_at(vault_.file(), offset_ + kMarkOffset,
                                 std::as_writable_bytes(std::span(&mark, 1)));
  return found ? mark : Mark{};
}

std::optional<Slot::Seal> Slot::seal() const {
  Seal seal;
  const bool whole =
      os::read_at(vault_.file(), offset_, std::as_writable_bytes(std::span(&seal, 1))) &&
      seal.sum == seal.own_sum() && seal.mark == mark();
  return whole ? std::optional(seal) : std::nullopt;
}

Status Slot::put(std::size_t offset, const auto& value) {
  SF_TRY(os::write_at(vault_.file(), offset_ + offset, std::as_bytes(std::span(&value, 1))));
  vault_.deposit(offset_ + offset, sizeof value);
  return {};
}

Status Slot::reserve(std::size_t bytes) {
  if (bytes <= reserved_) return {};
  if (bytes > kBodyBytes) {
    return Error(ErrorKind::invalid_argument,
                 fmt::format("a snapshot of {} is more than the limit of 1 TiB for a rank",
                             name_bytes(static_cast<double>(bytes))));
  }
  SF_TRY(os::check_file_limit(offset_ + kBytes));
  SF_TRY(allocate(bytes));
  if (bytes > mapped_) {
    // Addresses cost nothing, and with some to spare the mapping outlasts a little growth.
    const std::size_t size = std::min(round_up(bytes + (bytes / 8) + kMiB, kPage), kBodyBytes);
    Result<std::shared_ptr<std::byte>> body =
        os::map(vault_.file(), os::Stretch{offset_ + kBodyOffset, size});
    SF_TRY(body);
    body_ = std::move(body).value();
    mapped_ = size;
    reserved_ = 0;
  }
  const std::size_t from = reserved_ / kPage * kPage;
  os::populate({body_.get() + from, bytes - from});
  reserved_ = bytes;
  return {};
}

/// The kernel does not refuse memory that it lacks, but kills: so this asks first.
Status Slot::allocate(std::size_t bytes) {
  const os::Fd& file = vault_.file();
  const std::size_t body = offset_ + kBodyOffset;
  // A predecessor may have left some.
  const std::size_t held = reserved_ + written_in(file, {body + reserved_, bytes - reserved_});
  for (std::size_t done = reserved_; done < bytes; done += kGrowthBytes) {
    Status taken;
    if (done + kGrowthBytes > held && bytes / kMiB > held / kMiB) {
      // As much again arrives from the host whose buddy this one is.
      const double need =
          static_cast<double>(bytes - std::max(done, held)) * (vault_.buddied() ? 2 : 1);
      taken =
          check_memory(need, fmt::format("a snapshot of {} needs another {} of memory",
                                         name_bytes(static_cast<double>(bytes)), name_bytes(need)));
    }
    if (taken.ok()) taken = os::reserve(file, body + done, std::min(kGrowthBytes, bytes - done));
    if (taken.ok()) continue;
    const std::optional<Seal> last = seal();
    const std::size_t used = std::max(held, last ? last->array_bytes + last->index_bytes : 0);
    if (done > used) os::discard(file, {body + used, done - used});
    return taken;
  }
  return {};
}

Status Slot::write(const Mark& mark, const Portion& portion) {
  const Bytes index = wire::encode(portion);
  Seal seal{mark, 0, index.size(), kernels::checksum(index)};
  for (const Part& part : portion.parts) {
    for (const auto array : part.data) seal.array_bytes += room_for(array.size());
  }
  const std::size_t bytes = seal.array_bytes + seal.index_bytes;
  SF_TRY(reserve(bytes));

  SF_TRY(put(kMarkOffset, mark));
  const auto store = bytes >= kStreamingFrom ? kernels::Store::streaming : kernels::Store::cached;
  kernels::Digest digest;
  std::byte* to = body_.get();
  for (const Part& part : portion.parts) {
    for (const auto array : part.data) {
      digest.copy(to, array, store);
      to += room_for(array.size());
    }
  }
  copy_bytes(index, to);
  vault_.deposit(offset_ + kBodyOffset, bytes);
  seal.array_sum = digest.value();
  seal.sum = seal.own_sum();
  return put(0, seal);
}

/// The buddy is not told, since its copy may be good.
Error Slot::condemn() const {
  const Mark last = mark();
  const Mark blank{last.serial + 1};
  static_cast<void>(
      os::write_at(vault_.file(), offset_ + kMarkOffset, std::as_bytes(std::span(&blank, 1))));
  return {ErrorKind::system,
          fmt::format("the snapshot of step {} fails its checksum", number(last.stamp.step))};
}

Result<Portion> Slot::read() const {
  const std::optional<Seal> found = seal();
  if (!found) return condemn();
  // The mark lies beyond the body, so the file has all of that.
  const std::size_t bytes = found->array_bytes + found->index_bytes;
  std::shared_ptr<std::byte> body = body_;
  if (bytes > reserved_) {
    Result<std::shared_ptr<std::byte>> mapped =
        os::map(vault_.file(), os::Stretch{offset_ + kBodyOffset, bytes});
    SF_TRY(mapped);
    body = std::move(mapped).value();
    os::populate({body.get(), bytes});
  }
  const std::span<const std::byte> index(body.get() + found->array_bytes, found->index_bytes);
  if (kernels::checksum(index) != found->index_sum) return condemn();
  Result<Portion> portion = wire::decode<Portion>(index);
  SF_TRY(portion);

  kernels::Digest digest;
  const std::byte* from = body.get();
  for (Part& part : portion.value().parts) {
    part.data.resize(part.labels.size());
    for (std::size_t array = 0; array < part.data.size(); ++array) {
      if (part.keepers[array] != portion.value().rank) continue;
      digest.add(part.data[array] = {from, part.labels[array].bytes});
      from += room_for(part.labels[array].bytes);
    }
  }
  if (digest.value() != found->array_sum) return condemn();
  portion.value().memory = std::move(body);
  return portion;
}

void Slot::clear() {
  body_.reset();
  mapped_ = reserved_ = 0;
  const std::size_t used = written_in(vault_.file(), {offset_ + kBodyOffset, kBodyBytes});
  // The mark stays, so that a copy of the vault voids an older one that it is written over. Its
  // page is there already, so this cannot fail.
  if (is_whole()) static_cast<void>(put(kMarkOffset, Mark{mark().serial + 1}));
  os::discard(vault_.file(), {offset_ + kBodyOffset, kBodyBytes});
  if (used > 0) vault_.deposit(offset_ + kBodyOffset, used);
}

}  // namespace standfast::state
