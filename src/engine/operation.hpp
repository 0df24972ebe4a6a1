#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/callback.hpp"
#include "engine/machine.hpp"
#include "standfast/call.hpp"
#include "wire/signature.hpp"

namespace standfast::engine {

/// One collective on one rank.
struct Operation final : Task {
  /// Checks the arguments. An operation with bad ones is refused, and takes part without data.
  Operation(wire::Kind of_kind, const Call& call, Place place);

  /// From here on it takes part without data. `refusal` says why.
  void refuse();

  /// Copies the label, for an operation that outlives its call.
  void keep_label() { label = kept_label = label; }

  [[nodiscard]] const wire::Traits& traits() const { return wire::traits_of(kind); }
  [[nodiscard]] schedule::Layout input_layout() const { return {bytes, input_parts}; }
  [[nodiscard]] schedule::Layout output_layout() const { return {bytes, output_parts}; }

  /// Takes an outcome that was worked out elsewhere, for the same signature.
  Status adopt(const wire::Outcome& outcome) const;

  Place checked_for;  ///< The arguments fit no other.
  wire::Signature signature;
  std::span<const std::byte> input;  ///< Empty if this rank contributes nothing.
  std::span<std::byte> output;       ///< Empty if it receives nothing.
  std::size_t element_bytes = 1;
  std::size_t bytes = 0;  ///< Of one rank's part, or of the whole if it has none. 0 with tables.
  std::vector<schedule::Stretch> input_parts;
  std::vector<schedule::Stretch> output_parts;
  std::shared_ptr<const Combine> combine;
  std::string_view label;
  std::string kept_label;
  std::string refusal;
  Replay replay = Replay::restore;

  // The engine's:
  Sequence sequence{};
  Operation* next = nullptr;
  std::shared_ptr<Callback> callback;  ///< It may still be running when a fault has ended the rest.

 private:
  void set_up(const Call& call, Place place);
};

/// `allreduce #7 on group "world"`.
std::string name_operation(std::string_view kind, Sequence sequence, std::string_view group);

}  // namespace standfast::engine
