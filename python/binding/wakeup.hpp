// Python's `Wakeup`, and the way to the coroutines that are built on it.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>

#include "values.hpp"

namespace standfast::python {

/// Calls that function of python/standfast/_awaiting.py, with the checked timeout last.
template <typename... Arguments>
nb::object coroutine(const char* name, nb::handle timeout, const Arguments&... arguments) {
  std::optional<Seconds> limit;
  parse_or_raise(name, [&] { limit = parse_timeout(timeout); });
  const nb::object seconds = limit ? nb::cast(limit->count()) : nb::none();
  return nb::module_::import_("standfast._awaiting").attr(name)(arguments..., seconds);
}

void bind_wakeup(nb::module_& module);

}  // namespace standfast::python
