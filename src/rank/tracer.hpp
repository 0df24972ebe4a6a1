// What a rank writes down for `standfast drill`: checksums of its state, piece by piece.
//
// A process's file is named "RANK TIME", so that a rank's holders can be put in order. A line of it
// is "=NAME", which numbers a piece, from 0; or "BOUNDARY PLACE", then "PIECE CHECKSUM" for each.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <utility>

#include "base/ids.hpp"
#include "os/fd.hpp"
#include "standfast/state.hpp"

namespace standfast::rank {

/// Names the folder for the files.
inline constexpr const char* kDrillVariable = "STANDFAST_DRILL";

/// Stands before the name of a piece that a program need not seed.
inline constexpr char kMayBeUnseeded = '?';

/// A place in the loop. They compare in the order in which it passes them.
struct Moment {
  // A lower place is the beginning of the interlude with that number.
  static constexpr std::uint64_t kStep = 1000;
  static constexpr std::uint64_t kEnd = 1001;
  static constexpr std::uint64_t kBreak = 1002;

  std::uint64_t boundary = 0;  ///< The step that begins here, or comes next.
  std::uint64_t place = kStep;

  auto operator<=>(const Moment&) const = default;
};

/// It belongs to the thread that runs the loop.
class Tracer {
 public:
  explicit Tracer(std::string folder) : folder_(std::move(folder)) {}

  /// This process's, or null outside a drill.
  static Tracer* own();

  Status write(Rank rank, Moment moment, State& state);

  /// The state of the loop that is open, or null. Only that loop has an end to write down.
  const State* followed = nullptr;

 private:
  std::string folder_;
  os::Fd file_;
  std::map<std::string, std::size_t> numbers_;
};

}  // namespace standfast::rank
