// The collectives by name. Each method only sorts its arguments for a Request.
#include <nanobind/stl/string_view.h>

#include <string>
#include <string_view>
#include <type_traits>

#include "group.hpp"
#include "interpreter.hpp"
#include "request.hpp"
#include "values.hpp"

namespace standfast::python {
namespace {

using namespace nb::literals;
using enum Collective;

struct PythonPersistent {
  [[nodiscard]] nb::object issue(bool wait) const {
    refuse_if_exiting();
    const Visit visit;
    return request.issue(group, ties, wait);
  }

  SharedGroup group;
  Ties ties;
  Request request;
};

nb::object issue(const Issuer& self, Arguments arguments, nb::handle wait) {
  refuse_if_exiting();
  const Visit visit;
  bool waits = true;
  const std::string refusal = refusal_of([&] {
    waits = parse_truth(wait);
    if (self.persistent && !waits) throw Refusal("wait=False", "is spelled start() here");
  });
  if (!refusal.empty()) arguments.refusal = refusal;
  if (self.persistent) {
    return nb::cast(PythonPersistent{self.group, self.ties, {*self.group, arguments}});
  }
  return Request(*self.group, arguments).issue(self.group, self.ties, waits);
}

using Any = nb::handle;

template <auto Member>
using AnyFor = std::remove_reference_t<decltype(Arguments().*Member)>;

void define_misfit(nb::class_<Issuer>& owner, Collective kind, const char* name) {
  owner.def(
      name, [kind](const Issuer& self, const nb::args& positional, const nb::kwargs& keywords) {
        const std::string refusal = misfit(positional, keywords);
        return issue(self, {.kind = kind, .label = Py_None, .timeout = Py_None, .refusal = refusal},
                     keywords.get("wait", Any(Py_True)));
      });
}

/// Defines the method for `kind`. Its leading parameters go to `Members` of Arguments, and
/// `annotations` name them.
template <auto... Members, typename... Annotations>
void define(nb::class_<Issuer>& owner, Collective kind, const char* name, const char* help,
            const Annotations&... annotations) {
  const auto method = [kind](const Issuer& self, AnyFor<Members>... values, Any label, Any timeout,
                             Any wait) {
    Arguments arguments{.kind = kind, .label = label, .timeout = timeout};
    ((arguments.*Members = values), ...);
    return issue(self, arguments, wait);
  };
  owner.def(name, method, annotations..., any("label") = nb::none(), any("timeout") = nb::none(),
            any("wait") = true, help);
  define_misfit(owner, kind, name);
}

constexpr auto kArray = &Arguments::array;
constexpr auto kOut = &Arguments::out;
constexpr auto kOp = &Arguments::op;
constexpr auto kRoot = &Arguments::root;
constexpr auto kCounts = &Arguments::counts;
constexpr auto kOffsets = &Arguments::offsets;

void define_all(nb::class_<Issuer>& owner) {
  const auto array = any("array");
  const auto out = any("out");
  const auto maybe_out = any("out") = nb::none();
  const auto op = any("op") = "sum";
  const auto root = any("root") = 0;
  const auto counts = any("counts") = nb::none();
  const auto offsets = any("offsets") = nb::none();
  const nb::kw_only then;

  define<>(owner, barrier, "barrier", "Waits for all ranks.", then);
  define<kRoot>(owner, fan_in, "fan_in", "The root waits for all ranks.", root, then);
  define<kRoot>(owner, fan_out, "fan_out", "All ranks wait for the root.", root, then);
  define<kArray, kRoot>(owner, broadcast, "broadcast", "Gives every rank the root's array.", array,
                        root, then);

  define<kArray, kOp, kOut>(owner, allreduce, "allreduce",
                            "Reduces over all ranks, in place or into `out`.", array, op, then,
                            maybe_out);
  define<kArray, kOp, kRoot, kOut>(owner, reduce, "reduce", "As allreduce, for the root alone.",
                                   array, op, root, then, maybe_out);
  define<kArray, kOut, kOp>(owner, reduce_scatter, "reduce_scatter",
                            "Gives rank r the reduction of everyone's part r.", array, out, op,
                            then);
  define<kArray, kOut, kOp, kCounts, kOffsets>(owner, reduce_scatterv, "reduce_scatterv",
                                               "As reduce_scatter; the tables cut `array`.", array,
                                               out, op, then, counts, offsets);

  define<kArray, kOut>(owner, allgather, "allgather",
                       "Fills `out` with every rank's array, in rank order.", array, out, then);
  define<kArray, kOut, kCounts, kOffsets>(owner, allgatherv, "allgatherv",
                                          "As allgather; the tables cut `out`.", array, out, then,
                                          counts, offsets);
  define<kArray, kOut, kRoot>(owner, gather, "gather", "As allgather, for the root alone.", array,
                              maybe_out, root, then);
  define<kArray, kOut, kRoot, kCounts, kOffsets>(owner, gatherv, "gatherv",
                                                 "As gather; the tables cut `out`.", array,
                                                 maybe_out, root, then, counts, offsets);

  define<kArray, kOut, kRoot>(owner, scatter, "scatter", "Gives rank r the root's part r.", array,
                              out, root, then);
  define<kArray, kOut, kRoot, kCounts, kOffsets>(owner, scatterv, "scatterv",
                                                 "As scatter; the tables cut `array`.", array, out,
                                                 root, then, counts, offsets);

  define<kArray, kOut>(owner, alltoall, "alltoall",
                       "Gives rank r everyone's part r, in place or in `out`.", array, maybe_out,
                       then);
  define<kArray, kOut, kCounts, kOffsets, &Arguments::out_counts, &Arguments::out_offsets>(
      owner, alltoallv, "alltoallv", "As alltoall, with tables for `array` and for `out`.", array,
      maybe_out, then, counts, offsets, any("out_counts") = nb::none(),
      any("out_offsets") = nb::none());
}

nb::object issue_for_framework(const Issuer& self, Collective kind, Any array, Any out, Any op,
                               Any root, Any counts, Any out_counts, Any label, Any timeout,
                               Replay replay, std::string_view refusal, Any wait) {
  const Any none = Py_None;
  return issue(
      self,
      {kind, array, out, op, root, counts, none, out_counts, none, label, timeout, replay, refusal},
      wait);
}

}  // namespace

void bind_collectives(nb::module_& module) {
  nb::enum_<Collective>(module, "Collective")
      .value("barrier", barrier)
      .value("broadcast", broadcast)
      .value("allgather", allgather)
      .value("allreduce", allreduce)
      .value("reduce", reduce)
      .value("gather", gather)
      .value("scatter", scatter)
      .value("alltoall", alltoall)
      .value("reduce_scatter", reduce_scatter)
      .value("allgatherv", allgatherv)
      .value("gatherv", gatherv)
      .value("scatterv", scatterv)
      .value("alltoallv", alltoallv)
      .value("reduce_scatterv", reduce_scatterv);
  nb::enum_<Replay>(module, "Replay")
      .value("restore", Replay::restore)
      .value("best_effort", Replay::best_effort)
      .value("verify", Replay::verify);

  nb::class_<PythonPersistent>(module, "Persistent", "A collective that is set up once.")
      .def(
          "run", [](const PythonPersistent& self) { return self.issue(true); },
          "Runs it on what its arrays hold now.")
      .def(
          "start", [](const PythonPersistent& self) { return self.issue(false); },
          "As run(), but returns a Work.");

  nb::class_<Issuer> owner(module, "Collectives", "The collectives of a group.");
  define_all(owner);

  module.def("issue", &issue_for_framework, "group"_a, "kind"_a, any("array"), any("out"),
             any("op"), any("root"), any("counts"), any("out_counts"), any("label"), any("timeout"),
             "replay"_a, "refusal"_a, "wait"_a);
}

}  // namespace standfast::python
