#include "state/declaration.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "kernels/checksum.hpp"
#include "wire/codec.hpp"
#include "wire/messages.hpp"

namespace standfast::state {
namespace {

constexpr std::uint64_t kVerifyEvery = 100;

wire::Set to_set(const Replicas& replicas) {
  wire::Set set{replicas.name, replicas.count, replicas.shift, {}};
  for (const std::vector<int>& holders : replicas.holders) {
    std::vector<Rank>& ranks = set.holders.emplace_back();
    for (const int holder : holders) ranks.push_back(Rank{holder});
  }
  return set;
}

bool lacks_replica(const Replicas& set) {
  return set.count == 1 || std::ranges::count(set.holders, 1U, &std::vector<int>::size) > 0;
}

}  // namespace

Declaration::Declaration(const std::vector<Replicas>& replicas, const Protection& protection,
                         const wire::Routine& routine)
    : checkpoints(!routine.checkpoint_dir.empty()),
      snapshot_every(
          protection.snapshot_every.value_or(std::ranges::any_of(replicas, lacks_replica) ? 1 : 0)),
      checkpoint_every(checkpoints ? protection.checkpoint_every.value_or(routine.checkpoint_every)
                                   : 0),
      verify_every(protection.verify_every.value_or(
          routine.verify_every.value_or(checkpoints ? kVerifyEvery : 0))) {
  for (const Replicas& set : replicas) sets.push_back(to_set(set));
}

std::string Declaration::digest(std::span<const Interlude> interludes) const {
  const auto digest_of = [](const std::vector<wire::Set>& of_sets, std::string intervals) {
    const Bytes encoded = wire::encode(wire::FromRank(wire::Opened{of_sets}));
    intervals += std::to_string(kernels::checksum(encoded));
    return kernels::checksum(std::as_bytes(std::span(intervals)));
  };
  std::string intervals = fmt::format("{} {} {} ", snapshot_every, checkpoint_every, verify_every);
  for (const Interlude& each : interludes)
    intervals += fmt::format("{} {} ", each.every_steps, each.every_positions);
  const std::uint64_t digest = digest_of(sets, intervals);
  if (digest == digest_of({to_set({})}, "0 0 0 ")) return {};
  return fmt::format(", with the replicas and intervals {:08x}",
                     static_cast<std::uint32_t>(digest));
}

}  // namespace standfast::state
