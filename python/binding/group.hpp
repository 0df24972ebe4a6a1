// A group as Python uses it.
#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <utility>

#include "flight.hpp"
#include "interpreter.hpp"
#include "standfast/group.hpp"

namespace standfast::python {

/// What has the collectives as methods: a group, and its `persistent`.
struct Issuer {
  SharedGroup group;
  Ties ties;
  bool persistent = false;
};

struct PythonGroup : Issuer {
  explicit PythonGroup(Group member, Ties tied = {});
};

/// Runs `call` without the GIL, and then delivers what has ended before it.
template <typename Call>
auto outcome_of(Call call) {
  auto result = unlocked(call);
  settle();
  return require(std::move(result));
}

/// The refusal of a collective whose arguments fit none of its parameters. Each has a last overload
/// that takes anything, because a TypeError on one rank would leave the others waiting.
std::string misfit(const nb::args& positional, const nb::kwargs& keywords);

void bind_collectives(nb::module_& module);
void bind_messages(nb::module_& module, nb::class_<PythonGroup, Issuer>& group);
/// Binds the two above and the window as well.
void bind_group(nb::module_& module);

}  // namespace standfast::python
