#include "rank/copies.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/bytes.hpp"
#include "base/try.hpp"
#include "channel/record.hpp"
#include "os/mapping.hpp"

namespace standfast::rank {
namespace {

using transport::Mark;

/// The doorbell comes before it, and is this rank's own.
constexpr std::size_t kFirstWritable = offsetof(Copy, panel) + offsetof(transport::Panel, staged);

bool fits(const Patch& patch, std::size_t bytes) {
  return patch.offset >= kFirstWritable && patch.offset <= sizeof(Copy) &&
         bytes <= sizeof(Copy) - patch.offset;
}

Error malformed() { return {ErrorKind::peer_failed, "it sent a malformed frame"}; }

}  // namespace

Result<std::shared_ptr<Copy>> Copies::of(GroupId group, channel::PeerId peer) {
  groups_[group].used = true;
  return find_or_make(groups_[group], peer);
}

void Copies::announce_at(GroupId group, std::shared_ptr<os::Doorbell> desk) {
  groups_[group].desk = std::move(desk);
}

Result<std::shared_ptr<Copy>> Copies::find_or_make(Group& group, channel::PeerId peer) {
  if (const auto found = group.copies.find(peer); found != group.copies.end()) return found->second;
  const Result<std::shared_ptr<std::byte>> memory = os::map_zeros(sizeof(Copy));
  SF_TRY(memory);
  return group.copies[peer] = std::reinterpret_pointer_cast<Copy>(memory.value());
}

Status Copies::apply(channel::PeerId peer, std::span<const std::byte> frame) {
  Patch patch;
  if (frame.size() < sizeof patch) return malformed();
  std::memcpy(&patch, frame.data(), sizeof patch);
  const std::span<const std::byte> bytes = frame.subspan(sizeof patch);
  if (!fits(patch, bytes.size())) return malformed();
  if (patch.group < first_ || retired_.contains(patch.group)) return {};

  if (groups_.size() >= kKnownGroups && !groups_.contains(patch.group)) make_room();
  Group& group = groups_[patch.group];
  const Result<std::shared_ptr<Copy>> copy = find_or_make(group, peer);
  SF_TRY(copy);
  std::byte* place = reinterpret_cast<std::byte*>(copy.value().get()) + patch.offset;
  if (bytes.size() != sizeof(Mark) || patch.offset % alignof(Mark) != 0) {
    copy_bytes(bytes, place);
    return {};
  }
  // Every word that a reader polls comes in a frame of its own.
  std::uint64_t word = 0;
  std::memcpy(&word, bytes.data(), sizeof word);
  reinterpret_cast<Mark*>(place)->write(word);
  if (patch.offset < offsetof(Copy, lanes)) {
    copy.value()->panel.doorbell.ring();
  } else if (group.desk) {
    group.desk->ring();
  }
  return {};
}

std::shared_ptr<std::byte> Copies::place(channel::PeerId peer, std::span<const std::byte> head,
                                         std::size_t bytes) {
  Patch patch;
  static_assert(sizeof patch == channel::kHeadBytes);
  std::memcpy(&patch, head.data(), sizeof patch);
  const auto group = groups_.find(patch.group);
  if (!fits(patch, bytes) || group == groups_.end()) return nullptr;
  const auto copy = group->second.copies.find(peer);
  if (copy == group->second.copies.end()) return nullptr;
  return {copy->second, reinterpret_cast<std::byte*>(copy->second.get()) + patch.offset};
}

void Copies::make_room() {
  const auto oldest =
      std::ranges::find_if(groups_, [](const auto& entry) { return !entry.second.used; });
  if (oldest != groups_.end()) retire(oldest->first);
}

void Copies::retire(GroupId group) {
  groups_.erase(group);
  retired_.insert(group);
  if (retired_.size() > kRetiredGroups) retired_.erase(retired_.begin());
}

void Copies::retire_before(GroupId first) {
  first_ = first;
  groups_.erase(groups_.begin(), groups_.lower_bound(first));
  retired_.erase(retired_.begin(), retired_.lower_bound(first));
}

}  // namespace standfast::rank
