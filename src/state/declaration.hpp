#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "standfast/loop.hpp"
#include "standfast/recovery.hpp"
#include "standfast/state.hpp"
#include "wire/loop.hpp"

namespace standfast::state {

/// How a loop protects its state, with the defaults filled in. An interval of 0 means never.
struct Declaration {
  Declaration(const std::vector<Replicas>& replicas, const Protection& protection,
              const wire::Routine& routine);

  /// For the ranks to compare. Empty for plain replicated state with no intervals.
  [[nodiscard]] std::string digest(std::span<const Interlude> interludes) const;

  std::vector<wire::Set> sets;
  bool checkpoints = false;
  std::uint64_t snapshot_every = 0;
  std::uint64_t checkpoint_every = 0;
  std::uint64_t verify_every = 0;
};

}  // namespace standfast::state
