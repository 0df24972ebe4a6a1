#include "group.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>
#include <unistd.h>

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "function.hpp"
#include "interpreter.hpp"
#include "values.hpp"
#include "window.hpp"

namespace standfast::python {
namespace {

void leave_group(const Group* group) {
  // At exit the others are better told how the process ended than that it left a group.
  if (exiting()) return;
  const nb::error_scope unwinding;  // That exception is no reason to give up the last messages.
  {
    const Unlocked scope;
    delete group;
  }
  // A destructor cannot raise, so a Ctrl-C that ended its wait comes once more.
  if (PyErr_ExceptionMatches(PyExc_KeyboardInterrupt) != 0) {
    PyErr_Clear();
    PyErr_SetInterrupt();
  } else if (PyErr_Occurred() != nullptr) {
    PyErr_WriteUnraisable(nullptr);
  }
}

PythonGroup subgroup(const PythonGroup& self, nb::handle ranks, nb::handle name) {
  refuse_if_exiting();
  const Visit visit;
  std::vector<int> members;
  std::string_view text;
  parse_or_raise("subgroup", [&] {
    text = parse_text(name, "name");
    for (const nb::handle rank : ranks) {
      members.push_back(parse_rank(rank, "each of ranks"));
      if (std::ssize(members) > self.group->size()) break;  // The library says what is wrong.
    }
  });
  return PythonGroup(outcome_of([&] { return self.group->subgroup(members, text); }));
}

std::optional<PythonGroup> split(const PythonGroup& self, nb::handle color, nb::handle key,
                                 nb::handle label, nb::handle timeout) {
  refuse_if_exiting();
  const Visit visit;
  Options options;
  std::optional<std::int64_t> chosen;
  std::int64_t order = 0;
  const std::string refusal = refusal_of([&] {
    options = parse_options(label, timeout);
    if (!color.is_none()) chosen = parse_signed(color, "color");
    order = parse_signed(key, "key");
  });
  auto made = outcome_of([&] { return self.group->split(chosen, order, options, refusal); });
  return made ? std::optional(PythonGroup(*std::move(made))) : std::nullopt;
}

void refuse_split(const PythonGroup& self, const nb::args& positional, const nb::kwargs& keywords) {
  refuse_if_exiting();
  const Visit visit;
  const std::string refusal = misfit(positional, keywords);
  outcome_of([&] { return self.group->split(std::nullopt, 0, {}, refusal); });
}

std::uint64_t agree(const PythonGroup& self, nb::handle flags, nb::handle label,
                    nb::handle timeout) {
  refuse_if_exiting();
  const Visit visit;
  Options options;
  std::uint64_t own = 0;
  const std::string refusal = refusal_of([&] {
    options = parse_options(label, timeout);
    own = parse_unsigned(flags, "flags");
  });
  return outcome_of([&] { return self.group->agree(own, options, refusal); });
}

void refuse_agree(const PythonGroup& self, const nb::args& positional, const nb::kwargs& keywords) {
  refuse_if_exiting();
  const Visit visit;
  const std::string refusal = misfit(positional, keywords);
  outcome_of([&] { return self.group->agree(0, {}, refusal); });
}

PythonGroup shrink(const PythonGroup& self) {
  refuse_if_exiting();
  const Visit visit;
  return PythonGroup(outcome_of([&] { return self.group->shrink(); }));
}

PythonGroup context(const PythonGroup& self) {
  refuse_if_exiting();
  const Visit visit;
  return PythonGroup(outcome_of([&] { return self.group->context(); }));
}

PythonGroup endpoint(const PythonGroup& self, nb::handle local, nb::handle remote) {
  Counting counting;
  parse_or_raise("endpoint", [&] { counting = {self.ties, local, "local", remote, "remote"}; });
  return PythonGroup(self.group->endpoint(counting.counters), counting.ties);
}

PythonGroup when(const PythonGroup& self, nb::handle counter, nb::handle threshold) {
  const Trigger trigger = parse_trigger(self.ties, counter, threshold);
  return PythonGroup(self.group->when(trigger.counter, trigger.threshold), trigger.ties);
}

void on_failure(const PythonGroup& self, nb::handle function) {
  refuse_if_exiting();
  const Visit visit;
  parse_or_raise("on_failure", [&] {
    if (!function.is_none() && PyCallable_Check(function.ptr()) == 0)
      throw Refusal("the handler", "must be a function or None, not " + shown(function));
  });
  const auto handler = function.is_none() ? nullptr : handler_with(function);
  outcome_of([&] { return self.group->on_failure(handler); });
}

/// The process that made the first group, which is the world.
pid_t rank_process() {
  static const pid_t process = getpid();
  return process;
}

void abort_group(const PythonGroup& self, std::string_view reason) {
  if (getpid() != rank_process()) {  // The library would do nothing, and has no way to say so.
    raise({ErrorKind::invalid_argument,
           "this process is a forked child of a rank, and only the rank may use the job"});
  }
  const Unlocked scope;
  self.group->abort(reason);
}

std::string describe(const PythonGroup& self) {
  return "<standfast.Group \"" + self.group->name() + "\": rank " +
         std::to_string(self.group->rank()) + " of " + std::to_string(self.group->size()) + ">";
}

}  // namespace

PythonGroup::PythonGroup(Group member, Ties tied)
    : Issuer{SharedGroup(new Group(std::move(member)), leave_group), std::move(tied)} {
  rank_process();
}

std::string misfit(const nb::args& positional, const nb::kwargs& keywords) {
  std::string text =
      "the arguments do not fit the signature: " + std::to_string(positional.size()) +
      " by position";
  for (const auto [keyword, value] : keywords) text += ", " + shown(keyword);
  return text;
}

void bind_group(nb::module_& module) {
  bind_collectives(module);

  const auto label = any("label") = nb::none();
  const auto timeout = any("timeout") = nb::none();
  nb::class_<PythonGroup, Issuer> group(module, "Group",
                                        "Ranks that call the same collectives in the same order.");
  group.def_prop_ro("rank", [](const PythonGroup& self) { return self.group->rank(); })
      .def_prop_ro("size", [](const PythonGroup& self) { return self.group->size(); })
      .def_prop_ro("name", [](const PythonGroup& self) { return self.group->name(); })
      .def_prop_ro("world_ranks", [](const PythonGroup& self) { return self.group->world_ranks(); })
      .def_prop_ro("persistent",
                   [](const PythonGroup& self) { return Issuer{self.group, self.ties, true}; })
      .def("__repr__", &describe)
      .def("subgroup", &subgroup, any("ranks"), any("name") = nb::none(),
           "The group of these ranks, numbered in the order given. Only they call it.")
      .def("split", &split, any("color"), any("key") = 0, nb::kw_only(), label, timeout,
           "Collective. Ranks of one color form a group, in the order of `key`. None gives none.")
      .def("split", &refuse_split)
      .def("agree", &agree, any("flags"), nb::kw_only(), label, timeout,
           "Collective, even on a broken group. The bitwise and of the survivors' flags.")
      .def("agree", &refuse_agree)
      .def("shrink", &shrink, "A whole group of the survivors, renumbered in order.")
      .def("context", &context, "The same members, with lanes, a lock and an order of their own.")
      .def("endpoint", &endpoint, nb::kw_only(), any("local") = nb::none(),
           any("remote") = nb::none(), "A copy of the group whose operations are counted.")
      .def("when", &when, any("counter"), any("threshold"),
           "A copy of the group whose operations start once the counter has reached the threshold.")
      .def("on_failure", &on_failure, any("handler"),
           "Has a thread of the library's call `handler(error)` once for each member that is lost.")
      .def("abort", &abort_group, nb::arg("reason") = "",
           "Breaks the group on all members, and returns at once. Any thread may call.");
  bind_messages(module, group);
  bind_window(module, group);
}

}  // namespace standfast::python
