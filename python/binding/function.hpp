// Python functions that the library's threads call: operators and failure handlers.
#pragma once

#include <nanobind/nanobind.h>

#include <functional>
#include <memory>

#include "element.hpp"
#include "standfast/call.hpp"

namespace standfast::python {

/// `function` takes two NumPy arrays with the elements of `array`, and returns a third. Any thread
/// may call the result or destroy it, with or without the GIL.
std::shared_ptr<const Combine> combine_with(nb::handle function, nb::handle array, Element element);

/// `function` takes a `standfast.Error`. The same holds for this result.
std::function<void(const Error&)> handler_with(nb::handle function);

}  // namespace standfast::python
