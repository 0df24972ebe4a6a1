// A Python function as the operator of a reduction.
#pragma once

#include <nanobind/nanobind.h>

#include <memory>

#include "element.hpp"
#include "standfast/call.hpp"

namespace standfast::python {

/// `function` takes two NumPy arrays with the elements of `array`, and returns a third. Any thread
/// may call the result or destroy it, with or without the GIL.
std::shared_ptr<const Combine> combine_with(nb::handle function, nb::handle array, Element element);

}  // namespace standfast::python
