// A collective as data: what one rank stages, reduces and collects in each round.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <vector>

#include "base/ids.hpp"

namespace standfast::schedule {

/// Bytes [begin, end) of a user's buffer. Round k moves the k-th chunk of it.
struct Stretch {
  std::size_t begin = 0;
  std::size_t end = 0;

  /// Empty once the stretch has run out.
  [[nodiscard]] Stretch chunk(std::size_t round, std::size_t bytes) const {
    const std::size_t first = std::min(begin + (round * bytes), end);
    return {first, std::min(first + bytes, end)};
  }
  [[nodiscard]] std::size_t size() const { return end - begin; }
};

/// Copies input into a cell of this rank's slot. Each rank has a slot for each round in flight.
struct Stage {
  Stretch input;
  std::size_t cell = 0;
  std::optional<Rank> reader;  ///< Who reads the cell, if not everyone.
};

/// Reduces this rank's input with that cell of every other rank's slot. The result goes to the same
/// stretch of the output, and back into that cell of `home`'s slot, whose lines this rank has just
/// read.
struct Reduce {
  Stretch stretch;
  std::size_t cell = 0;
  Rank home{};
};

/// Copies a cell of `from`'s slot to the output.
struct Collect {
  Stretch output;
  std::size_t cell = 0;
  Rank from{};
};

struct Schedule {
  /// Empties it, keeping its memory.
  void reset(std::size_t cells_in_slot, std::size_t longest_stretch) {
    cells = cells_in_slot;
    length = longest_stretch;
    stages.clear();
    reduce.reset();
    collects.clear();
  }

  std::size_t cells = 0;   ///< The same on all ranks.
  std::size_t length = 0;  ///< Of the longest stretch on any rank.
  std::vector<Stage> stages;
  std::optional<Reduce> reduce;  ///< On all ranks or on none.
  std::vector<Collect> collects;
};

/// Who a schedule is for.
struct Place {
  Rank rank{};
  std::size_t size = 1;
};

/// Stretches begin, and chunks end, at multiples of this, so that no element is split.
inline constexpr std::size_t kGrain = 64;

void allreduce(Schedule& schedule, Place place, std::size_t bytes);
/// `bytes` from each rank.
void allgather(Schedule& schedule, Place place, std::size_t bytes);
/// A rank that is not `receiving` takes part and writes nothing.
void broadcast(Schedule& schedule, Place place, std::size_t bytes, Rank root, bool receiving);

}  // namespace standfast::schedule
