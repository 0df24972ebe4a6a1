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

Network::Network(std::size_t ranks, std::mt19937_64& random) {
  constexpr std::array<unsigned, 4> kSpeeds{1, 8, 64, 64};
  for (std::size_t rank = 0; rank < ranks; ++rank) {
    ends_.emplace_back(std::make_unique<End>())->memory =
        fresh_memory(transport::Board::bytes_for(ranks));
  }
  for (std::size_t from = 0; from < ranks; ++from) {
    for (std::size_t to = 0; to < ranks; ++to) {
      if (to == from) continue;
      ends_[from]->links.push_back(
          {ends_[to]->memory.get(), rank_at(to), kSpeeds[random() % kSpeeds.size()]});
    }
  }
}

transport::Board Network::board(Rank rank) const {
  End& end = *ends_[index_of(rank)];
  return transport::Board(end.memory, &end);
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
  for (Link& link : links) {
    if (reader.value_or(link.to) == link.to)
      link.frames.push_back({offset, {bytes.begin(), bytes.end()}});
  }
}

}  // namespace standfast::sim
