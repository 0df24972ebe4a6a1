// The protected loop, over state that a Python object keeps.
#pragma once

#include <nanobind/nanobind.h>

#include "standfast/job.hpp"

namespace standfast::python {

namespace nb = nanobind;

/// Returns a `Loop` over `state`, which has State's methods.
nb::object make_loop(Job& job, nb::object state);

void bind_loop(nb::module_& module);

}  // namespace standfast::python
