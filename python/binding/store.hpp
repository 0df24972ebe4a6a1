// The store. python/standfast/_store.py turns Python's values and names into its own.
#pragma once

#include <nanobind/nanobind.h>

namespace standfast::python {

void bind_store(nanobind::module_& module);

}  // namespace standfast::python
