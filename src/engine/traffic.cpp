#include "engine/traffic.hpp"

#include <algorithm>
#include <array>

#include "kernels/checksum.hpp"

namespace standfast::engine {
namespace {

std::uint64_t checksum_of(std::size_t from, std::size_t to, std::uint64_t count) {
  const std::array<std::uint64_t, 3> entry{from, to, count};
  return kernels::checksum(std::as_bytes(std::span(entry)));
}

}  // namespace

void describe_traffic(const Operation& operation, Place place, transport::Traffic& traffic) {
  const std::size_t self = index_of(place.rank);
  const wire::Traits& traits = operation.traits();
  const bool gathers = traits.pattern == wire::Pattern::gather;
  std::uint64_t balance = 0;
  std::uint64_t longest = 0;
  for (std::size_t peer = 0; peer < place.size; ++peer) {
    // A buffer without parts goes whole to, or comes whole from, the root or else everyone.
    const bool served = !traits.rooted || Rank{operation.signature.root} == rank_at(peer);
    std::size_t sent = served && gathers ? operation.input.size() : 0;
    std::size_t expected = served && !gathers ? operation.output.size() : 0;
    if (!operation.input_parts.empty()) sent = operation.input_parts[peer].size();
    if (!operation.output_parts.empty()) expected = operation.output_parts[peer].size();

    const transport::Flow flow{sent / operation.element_bytes, expected / operation.element_bytes};
    traffic.flows[peer] = flow;
    balance += checksum_of(self, peer, flow.sent) - checksum_of(peer, self, flow.expected);
    longest = std::max(longest, sent);
  }
  traffic.balance = balance;
  traffic.longest = longest;
}

}  // namespace standfast::engine
