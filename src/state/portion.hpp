// A rank's share of the job's state, which is what snapshots and checkpoints are made of.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "standfast/state.hpp"
#include "state/own.hpp"
#include "state/team.hpp"

namespace standfast::state {

/// An Array without its memory.
struct Label {
  std::string name;
  DataType type = DataType::byte;
  std::vector<std::uint64_t> shape;
  std::uint64_t bytes = 0;
  SF_FIELDS(name, type, shape, bytes)

  bool operator==(const Label&) const = default;
};

/// Of one set.
struct Part {
  std::string set;
  std::uint32_t shard = 0;
  std::uint32_t shards = 1;  ///< That the set has.
  Bytes description;
  std::vector<Label> labels;                     ///< Of all the shard's arrays.
  std::vector<Rank> keepers;                     ///< By array: in whose portion it is.
  std::vector<std::span<const std::byte>> data;  ///< By array. Empty for those that others keep.
  SF_FIELDS(set, shard, shards, description, labels, keepers)
};

struct Portion {
  Rank rank{};
  Own own;
  std::vector<Part> parts{};             ///< By set. None, for a rank that holds no good copy.
  std::shared_ptr<const void> memory{};  ///< Keeps the data, unless that is lent by the State.
  SF_FIELDS(rank, own, parts)

  /// Of its data and its own state.
  [[nodiscard]] std::size_t bytes() const;
};

/// Deals each shard's arrays, whole, among its holders that are in `keepers`, as evenly as it can
/// and alike on all ranks, and returns this rank's. The data is valid until `state.release()`.
/// An array whose name is empty or taken, or whose shape belies its size, is an invalid argument.
Result<Portion> portion_of(State& state, const Team& team, std::span<const Rank> keepers, Own own);

std::vector<Label> labels_of(std::span<const Array> arrays);

/// `state.make_room`, and an invalid argument that names the first array that does not fit.
/// `source` is as "the checkpoint".
Result<std::vector<Array>> make_room(State& state, std::size_t set,
                                     std::span<const std::byte> description,
                                     std::span<const Label> labels, std::string_view source);

}  // namespace standfast::state
