#include "sim/network.hpp"

#include <algorithm>
#include <array>

#include "base/bytes.hpp"
#include "base/check.hpp"
#include "os/mapping.hpp"

namespace standfast::sim {

using transport::Board;
using transport::Panel;

Network::Network(const std::vector<Rank>& members, std::mt19937_64& random,
                 std::optional<std::size_t> radix) {
  constexpr std::array<unsigned, 4> kSpeeds{1, 8, 64, 64};
  constexpr std::array<std::size_t, 4> kRadices{2, 2, 4, Board::kRadix};
  const std::uint64_t kind = random();
  const bool linked = radix || kind % 2 == 0;
  radix_ = radix.value_or(kRadices[kind / 2 % kRadices.size()]);
  for (std::size_t index = 0; index < members.size(); ++index) {
    End& end = *(ends_[members[index]] = std::make_shared<End>());
    end.memory = os::map_zeros(Board::bytes_for(members.size(), linked)).value();
    if (linked) end.only_panel = index;
  }
  for (const Rank from : members) {
    for (std::size_t index = 0; index < members.size(); ++index) {
      const Rank to = members[index];
      if (to == from) continue;
      ends_[from]->links.push_back(
          {ends_[to]->memory.get(), to, rank_at(index), kSpeeds[random() % kSpeeds.size()]});
    }
  }
}

Board Network::board(Rank rank) const {
  const std::shared_ptr<End>& end = ends_.at(rank);
  Board::Copies copies(ends_.size());
  for (std::size_t index = 0; index < copies.size() && end->only_panel; ++index)
    copies[index] = {end->memory, reinterpret_cast<Panel*>(end->memory.get()) + index};
  return {end->memory, std::move(copies), end, radix_};
}

std::span<Network::Link> Network::links_from(Rank rank) {
  const auto end = ends_.find(rank);
  return end != ends_.end() ? end->second->links : std::span<Link>();
}

void Network::lose_sender(Rank rank, std::mt19937_64& random) {
  if (const auto end = ends_.find(rank); end != ends_.end()) end->second->reclaim();
  for (Link& link : links_from(rank)) link.frames.resize(random() % (link.frames.size() + 1));
}

void Network::Link::deliver() {
  const Frame& frame = frames.front();
  copy_bytes(frame.lent.empty() ? frame.bytes : frame.lent, destination + frame.offset);
  frames.pop_front();
}

void Network::End::write(const std::byte* place, std::span<const std::byte> bytes,
                         std::optional<Rank> reader) {
  if (!bytes.empty()) send(place, {.bytes = {bytes.begin(), bytes.end()}}, reader);
}

void Network::End::lend(const std::byte* place, std::span<const std::byte> bytes,
                        std::optional<Rank> reader) {
  if (!only_panel) return write(place, bytes, reader);
  if (!bytes.empty()) send(place, {.lent = bytes}, reader);
}

void Network::End::reclaim() {
  for (Link& link : links) {
    for (Frame& frame : link.frames) {
      if (!frame.lent.empty()) frame = {frame.offset, {frame.lent.begin(), frame.lent.end()}};
    }
  }
}

void Network::End::send(const std::byte* place, Frame frame, std::optional<Rank> reader) {
  frame.offset = static_cast<std::size_t>(place - memory.get());
  SF_CHECK(!only_panel || frame.offset / sizeof(Panel) == *only_panel);
  for (Link& link : links) {
    if (reader.value_or(link.to_in_group) == link.to_in_group) link.frames.push_back(frame);
  }
}

}  // namespace standfast::sim
