// The arrays of one run of an operation, and what a fault in a step does to them.
#pragma once

#include <cstddef>
#include <limits>
#include <memory>

#include "array.hpp"
#include "standfast/error.hpp"
#include "standfast/loop.hpp"
#include "ties.hpp"

namespace standfast::python {

/// Says whether the calls that are issued from now on, on any group, belong to a step of `loop`. If
/// a lost or late rank fails such a call, and the step is disturbed when that is seen, the call
/// spoils its output and succeeds. In a step that may yet commit, every failure shows.
void hold_faults(const Loop& loop, bool hold);
/// Before `loop` is destroyed.
void forget_loop(const Loop& loop);

/// All of it needs the GIL. Destroying it lets the arrays go, which can run Python code.
class Cargo {
 public:
  using Shared = std::shared_ptr<const Array>;

  Cargo();

  /// Packs the arrays as they are now. Either may be null, and they may be the same. Throws Refusal
  /// if the copies do not go with the ties.
  void load(const Shared& input, const Shared& output, const Ties& ties);
  /// A fault is to raise, even in a step.
  void show_faults() { in_step_ = false; }

  /// Whether a counter will count the operation before `deliver` has unpacked its output.
  [[nodiscard]] bool is_counted_copy() const { return claims_.copy != nullptr; }

  [[nodiscard]] Input input();
  [[nodiscard]] Output output();

  /// Makes the output show the result, of which only the first `bytes` were written. Returns the
  /// status that the caller is to see. It runs no Python code.
  Status deliver(const Status& outcome,
                 std::size_t bytes = std::numeric_limits<std::size_t>::max());

 private:
  [[nodiscard]] bool holds_back(const Error& error) const;

  bool in_step_;
  Claims claims_;
  Shared input_;
  Shared output_;
  Bytes packed_input_;
  Bytes packed_output_;
};

}  // namespace standfast::python
