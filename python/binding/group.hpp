// A group as Python uses it.
#pragma once

#include <nanobind/nanobind.h>

#include <string>

#include "flight.hpp"
#include "standfast/group.hpp"

namespace standfast::python {

/// What has the collectives as methods: a group, and its `persistent`.
struct Issuer {
  SharedGroup group;
  bool persistent = false;
};

struct PythonGroup : Issuer {
  explicit PythonGroup(Group member);
};

/// The refusal of a collective whose arguments fit none of its parameters. Each has a last overload
/// that takes anything, because a TypeError on one rank would leave the others waiting.
std::string misfit(const nb::args& positional, const nb::kwargs& keywords);

void bind_collectives(nb::module_& module);
void bind_messages(nb::module_& module, nb::class_<PythonGroup, Issuer>& group);
/// Binds the two above as well.
void bind_group(nb::module_& module);

}  // namespace standfast::python
