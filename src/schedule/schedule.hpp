// A collective as data: what one rank stages, reduces and collects in each round.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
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

  bool operator==(const Stretch&) const = default;
};

/// A buffer's part for each rank: from a table, or else `each` bytes one after the other.
struct Layout {
  std::size_t each = 0;
  std::span<const Stretch> table{};

  Stretch operator[](std::size_t rank) const {
    return table.empty() ? Stretch{rank * each, (rank + 1) * each} : table[rank];
  }
};

/// Copies input into a cell of this rank's slot. Each rank has a slot for each round in flight.
struct Stage {
  Stretch input;
  std::size_t cell = 0;
  std::optional<Rank> reader;  ///< Who reads the cell, if not everyone.
};

/// Reduces this rank's input with that cell of every other rank's slot.
struct Reduce {
  Stretch input;
  std::optional<Stretch> output;
  std::size_t cell = 0;
  /// If others need the result, it goes into that cell of this rank's slot.
  std::optional<Rank> home;
  std::optional<Rank> reader{};  ///< Who reads the result, if not everyone.
  std::optional<Rank> source{};  ///< If its cell alone is the result. `input` is then the output.
};

/// Copies a rank's part for itself.
struct Keep {
  Stretch input;
  Stretch output;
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
    keep.reset();
  }

  std::size_t cells = 0;   ///< The same on all ranks.
  std::size_t length = 0;  ///< Of the longest stretch on any rank; 0 if tables decide that.
  std::vector<Stage> stages;
  std::optional<Reduce> reduce;  ///< On all ranks or on none.
  std::vector<Collect> collects;
  std::optional<Keep> keep;
};

/// Who a schedule is for.
struct Place {
  Rank rank{};
  std::size_t size = 1;
};

/// Whose slot takes a rank's result.
enum class Home : std::uint8_t {
  neighbour,  ///< The next rank's, whose lines have just been read. All must share memory.
  own,
};

/// To all ranks, or to the root. No stretch splits a `grain` of bytes.
void reduce(Schedule& schedule, Place place, std::size_t bytes, std::size_t grain,
            std::optional<Rank> root, Home home);
/// To all ranks, each of which reduces the whole.
void reduce_everywhere(Schedule& schedule, std::size_t bytes);
void reduce_scatter(Schedule& schedule, Place place, Layout input);
/// To all ranks, or to the root. `bytes` is this rank's input.
void gather(Schedule& schedule, Place place, std::size_t bytes, Layout output,
            std::optional<Rank> root);
/// `bytes` is this rank's output.
void scatter(Schedule& schedule, Place place, Layout input, std::size_t bytes, Rank root);
void alltoall(Schedule& schedule, Place place, Layout input, Layout output);
void broadcast(Schedule& schedule, Place place, std::size_t bytes, Rank root);
/// For at least two ranks.
void broadcast_in_blocks(Schedule& schedule, Place place, std::size_t bytes, Rank root);

}  // namespace standfast::schedule
