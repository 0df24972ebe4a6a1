// The protected loop, over state that a Python object keeps.
#pragma once

#include <nanobind/nanobind.h>

#include "standfast/job.hpp"

namespace standfast::python {

namespace nb = nanobind;

/// Returns a `Loop` over `state`, which has State's methods. `every` is the three intervals of a
/// Protection, and `phases` has its callbacks by name.
nb::object make_loop(Job& job, nb::object state, nb::handle every, nb::dict phases);

void bind_loop(nb::module_& module);

}  // namespace standfast::python
