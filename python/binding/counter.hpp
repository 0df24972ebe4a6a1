// Python's `Counter`.
#pragma once

#include <nanobind/nanobind.h>

namespace standfast::python {

/// From now on the library's own wait answers signals, and has the job's timeout.
void note_joined();

void bind_counter(nanobind::module_& module);

}  // namespace standfast::python
