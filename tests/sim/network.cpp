#include "sim/network.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>

#include "base/check.hpp"

namespace standfast::sim {
namespace {

/// Zeros that cost nothing until they are touched.
std::shared_ptr<std::byte> fresh_memory(std::size_t bytes) {
  void* first = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  SF_CHECK(first != MAP_FAILED);
  return {static_cast<std::byte*>(first), [bytes](std::byte* memory) { ::munmap(memory, bytes); }};
}

}  // namespace

Network::Network(const std::vector<Rank>& members, std::mt19937_64& random) {
  constexpr std::array<unsigned, 4> kSpeeds{1, 8, 64, 64};
  for (const Rank rank : members) {
    ends_[rank] = std::make_unique<End>();
    ends_[rank]->memory = fresh_memory(transport::Board::bytes_for(members.size()));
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

transport::Board Network::board(Rank rank) const {
  End& end = *ends_.at(rank);
  return transport::Board(end.memory, &end);
}

std::span<Network::Link> Network::links_from(Rank rank) {
  const auto end = ends_.find(rank);
  return end != ends_.end() ? end->second->links : std::span<Link>();
}

void Network::lose_sender(Rank rank, std::mt19937_64& random) {
  for (Link& link : links_from(rank)) link.frames.resize(random() % (link.frames.size() + 1));
}

void Network::Link::deliver() {
  std::ranges::copy(frames.front().bytes, destination + frames.front().offset);
  frames.pop_front();
}

void Network::End::wrote(std::size_t offset, std::span<const std::byte> bytes,
                         std::optional<Rank> reader) {
  if (bytes.empty()) return;
  for (Link& link : links) {
    if (reader.value_or(link.to_in_group) == link.to_in_group)
      link.frames.push_back({offset, {bytes.begin(), bytes.end()}});
  }
}

}  // namespace standfast::sim
