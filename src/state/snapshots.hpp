#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <vector>

#include "state/portion.hpp"
#include "state/slot.hpp"
#include "state/vault.hpp"
#include "wire/loop.hpp"

namespace standfast::state {

/// The two portions that a vault can hold. It belongs to one thread.
class Snapshots {
 public:
  explicit Snapshots(Vault& vault) : vault_(vault), slots_{{{vault, 0}, {vault, 1}}} {}

  /// Whether the host has the memory for snapshots of `bytes`, on each of its `neighbours` ranks,
  /// and, if it is `buddied`, for as many copies. The error states the cost. What a vault has
  /// reserved already counts as taken.
  static Status check_room(std::size_t bytes, std::size_t neighbours, bool buddied);
  /// Takes the memory for both now, so that no later snapshot of this size can fail or be slow.
  Status reserve(std::size_t bytes);

  /// Copies the portion in, and leaves the snapshot `keep` whole. The buddy's copy is made in the
  /// background: `Vault::await_buddy` waits for it, and so does the next `take`.
  Status take(wire::Stamp stamp, const Portion& portion, std::optional<wire::Stamp> keep);
  /// Those that are whole, in ascending order.
  [[nodiscard]] std::vector<wire::Stamp> list() const;
  /// Its data lies in the vault, and has been checked. It is valid until the next `take` or `drop`.
  [[nodiscard]] Result<Portion> open(wire::Stamp stamp) const;
  /// Gives the memory back.
  void drop();

 private:
  /// The slot that has it whole. Of two, the one that was written last.
  [[nodiscard]] std::optional<std::size_t> find(wire::Stamp stamp) const;

  Vault& vault_;
  std::array<Slot, 2> slots_;
};

}  // namespace standfast::state
