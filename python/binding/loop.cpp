#include "loop.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "cargo.hpp"
#include "interpreter.hpp"
#include "state.hpp"

namespace standfast::python {
namespace {

using namespace nb::literals;

using Number = std::optional<std::uint64_t>;
using Intervals = std::tuple<Number, Number, Number>;

struct PythonLoop {
  PythonLoop(Job& job, nb::object object, const Intervals& every, nb::dict phases)
      : state(std::move(object), std::move(phases)),
        loop(job.protect(
            state, {std::get<0>(every), std::get<1>(every), std::get<2>(every), state.phases()})) {}
  PythonLoop(const PythonLoop&) = delete;
  PythonLoop& operator=(const PythonLoop&) = delete;
  PythonLoop(PythonLoop&&) = delete;
  PythonLoop& operator=(PythonLoop&&) = delete;
  ~PythonLoop() { forget_loop(loop); }

  PythonState state;
  Loop loop;
};

/// An iterator that says why it was dropped. A `for` statement drops its iterator both at a
/// `break` and when an exception passes through, and Python hides that exception from generators
/// and from `__del__`. Only a native destructor sees it.
class WatchedIterator {
 public:
  WatchedIterator(nb::object iterator, nb::object dropped)
      : iterator_(std::move(iterator)), dropped_(std::move(dropped)) {}
  WatchedIterator(const WatchedIterator&) = delete;
  WatchedIterator& operator=(const WatchedIterator&) = delete;
  WatchedIterator(WatchedIterator&&) = delete;
  WatchedIterator& operator=(WatchedIterator&&) = delete;

  ~WatchedIterator() {
    PyObject* type = nullptr;
    PyObject* value = nullptr;
    PyObject* traceback = nullptr;
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    PyObject* result = PyObject_CallFunctionObjArgs(dropped_.ptr(), value, nullptr);
    if (result == nullptr) PyErr_WriteUnraisable(dropped_.ptr());
    Py_XDECREF(result);
    PyErr_Restore(type, value, traceback);
  }

  [[nodiscard]] nb::object next() const { return iterator_.attr("__next__")(); }

 private:
  nb::object iterator_;
  nb::object dropped_;
};

void begin(PythonLoop& self, std::uint64_t total, std::uint64_t start, Number positions,
           const std::vector<std::tuple<std::uint64_t, std::uint64_t>>& interludes) {
  Steps steps{total, start, positions};
  for (const auto& [every_steps, every_positions] : interludes)
    steps.interludes.push_back({every_steps, every_positions});
  require(unlocked([&] { return self.loop.begin(std::move(steps)); }));
}

void report(PythonLoop& self, std::string_view name, std::string_view text, Number back_to) {
  const auto kind =
      static_cast<FaultKind>(std::ranges::find(kFaultNames, name) - kFaultNames.begin());
  require(unlocked([&] { return self.loop.report(kind, text, back_to); }));
}

Intervals intervals(const PythonLoop& self) {
  const Protection applied = self.loop.protection();
  return {applied.snapshot_every, applied.checkpoint_every, applied.verify_every};
}

}  // namespace

nb::object make_loop(Job& job, nb::object state, nb::handle every, nb::dict phases) {
  return nb::cast(std::make_unique<PythonLoop>(job, std::move(state), nb::cast<Intervals>(every),
                                               std::move(phases)));
}

void bind_loop(nb::module_& module) {
  nb::class_<PythonLoop>(module, "Loop")
      .def("check", [](const PythonLoop& self) { require(self.loop.status()); })
      .def("intervals", &intervals)
      .def("begin", &begin, "total"_a, "start"_a, "positions"_a.none(), "interludes"_a)
      .def("next",
           [](PythonLoop& self) { return require(unlocked([&] { return self.loop.next(); })); })
      .def("commit",
           [](PythonLoop& self) {
             const bool committed = unlocked([&] { return self.loop.commit(); });
             require(self.loop.status());
             return committed;
           })
      .def("leave", [](PythonLoop& self) { require(unlocked([&] { return self.loop.leave(); })); })
      .def("index", [](const PythonLoop& self) { return self.loop.index(); })
      .def("interlude", [](const PythonLoop& self) { return self.loop.interlude(); })
      .def("position", [](const PythonLoop& self) { return self.loop.position(); })
      .def("report", &report, "kind"_a, "text"_a, "back_to"_a.none())
      .def("restart",
           [](PythonLoop& self) { require(unlocked([&] { return self.loop.restart(); })); })
      .def("disturbed", [](const PythonLoop& self) { return self.loop.disturbed(); })
      .def("hold_faults", [](const PythonLoop& self, bool hold) { hold_faults(self.loop, hold); })
      .def("stop", [](PythonLoop& self) { self.loop.stop(); })
      .def(
          "abandon", [](PythonLoop& self, bool replaceable) { self.loop.abandon(replaceable); },
          "replaceable"_a);

  nb::class_<WatchedIterator>(module, "WatchedIterator")
      .def(nb::init<nb::object, nb::object>(), "iterator"_a, "dropped"_a)
      .def("__iter__", [](nb::handle_t<WatchedIterator> self) { return nb::borrow(self); })
      .def("__next__", &WatchedIterator::next);
}

}  // namespace standfast::python
