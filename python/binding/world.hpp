// The world group as Python uses it, and its collectives in flight.
#pragma once

#include <nanobind/nanobind.h>

#include <deque>
#include <memory>
#include <optional>

#include "request.hpp"
#include "standfast/group.hpp"

namespace standfast::python {

/// A collective that was started without waiting.
struct Flight {
  Flight(Group& group, const Arguments& arguments, bool hold_faults);

  /// Whether it is done. The first call that finds so delivers the output.
  bool land();

  Request request;
  Work work;
  std::optional<Status> status;
};

/// Guarded by the GIL. It is never destroyed, so neither is a flight that still uses its arrays.
class World {
 public:
  explicit World(Group& group) : group_(&group) {}

  [[nodiscard]] Group& group() const { return *group_; }

  /// Returns None, or a `Work` if `wait` is false.
  nb::object issue(const Arguments& arguments, bool wait);

  /// Delivers the outputs of the flights that are done, whether or not Python still has them.
  void settle();

  /// Applies to the calls that are issued from now on. See Request.
  void hold_faults(bool hold) { hold_faults_ = hold; }

 private:
  Group* group_;
  std::deque<std::shared_ptr<Flight>> flights_;
  bool hold_faults_ = false;
};

void bind_world(nb::module_& module);

}  // namespace standfast::python
