#pragma once

#include <atomic>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "base/time.hpp"
#include "schedule/schedule.hpp"
#include "standfast/call.hpp"
#include "standfast/error.hpp"
#include "wire/messages.hpp"
#include "wire/signature.hpp"

namespace standfast::engine {

using schedule::Place;

/// One collective on one rank. Its caller owns it, and the engine uses it from `submit` until done.
struct Operation {
  /// Checks the arguments. An operation with bad ones is refused, and takes part without data.
  Operation(wire::Kind kind, const Call& call, Place place);

  /// Copies the label, for an operation that outlives its call.
  void keep_label() { label = kept_label = label; }

  [[nodiscard]] bool is_done() const { return done.load(std::memory_order_acquire); }

  /// Takes an outcome that was worked out elsewhere, for the same signature.
  Status adopt(const wire::Outcome& outcome) const;

  wire::Signature signature;
  const std::byte* input = nullptr;  ///< Null if this rank contributes nothing.
  std::byte* output = nullptr;       ///< Null if it receives nothing.
  std::size_t bytes = 0;             ///< Of one contribution.
  std::size_t result_bytes = 0;
  std::string_view label;
  std::string kept_label;
  std::string refusal;
  std::optional<Duration> timeout;
  Replay replay = Replay::restore;

  // The engine's:
  Sequence sequence{};
  std::optional<Instant> waiting_since;
  Operation* next = nullptr;
  Status status;
  std::atomic<bool> done = false;  ///< Once it is set, the owner may destroy the operation.
};

/// `allreduce #7 on group "world"`.
std::string name_operation(std::string_view kind, Sequence sequence);

}  // namespace standfast::engine
