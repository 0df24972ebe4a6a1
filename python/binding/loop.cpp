#include "loop.hpp"

#include <nanobind/stl/unique_ptr.h>

#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include "cargo.hpp"
#include "interpreter.hpp"

namespace standfast::python {
namespace {

using namespace nb::literals;

Bytes copy_of(nb::handle object) {
  const auto bytes = nb::cast<nb::bytes>(object);
  const std::span view(static_cast<const std::byte*>(bytes.data()), bytes.size());
  return {view.begin(), view.end()};
}

/// The Python side keeps the memory behind `views` alive until it is next called.
Regions regions_of(nb::handle views) {
  Regions regions;
  for (const nb::handle view : views) {
    Py_buffer buffer{};
    if (PyObject_GetBuffer(view.ptr(), &buffer, PyBUF_SIMPLE) != 0) throw nb::python_error();
    regions.emplace_back(static_cast<std::byte*>(buffer.buf), static_cast<std::size_t>(buffer.len));
    PyBuffer_Release(&buffer);
  }
  return regions;
}

/// The loop calls it without the GIL. A failure is a Python exception, which the loop lets pass.
class PythonState final : public State {
 public:
  explicit PythonState(nb::object state) : state_(std::move(state)) {}

  Bytes save_own() override {
    const nb::gil_scoped_acquire acquire;
    return copy_of(method("save_own")());
  }

  Status load_own(std::span<const std::byte> saved) override {
    const nb::gil_scoped_acquire acquire;
    method("load_own")(nb::bytes(saved.data(), saved.size()));
    return {};
  }

  Replica lend() override {
    const nb::gil_scoped_acquire acquire;
    const nb::object lent = method("lend")();
    return {copy_of(lent[0]), regions_of(lent[1])};
  }

  Result<Regions> make_room(std::span<const std::byte> description) override {
    const nb::gil_scoped_acquire acquire;
    return regions_of(method("make_room")(nb::bytes(description.data(), description.size())));
  }

  Status adopt() override {
    const nb::gil_scoped_acquire acquire;
    method("adopt")();
    return {};
  }

 private:
  nb::object method(const char* name) const {
    throw_if_interrupted();
    return state_.attr(name);
  }

  nb::object state_;
};

struct PythonLoop {
  PythonLoop(Job& job, nb::object object) : state(std::move(object)), loop(job.protect(state)) {}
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

}  // namespace

nb::object make_loop(Job& job, nb::object state) {
  return nb::cast(std::make_unique<PythonLoop>(job, std::move(state)));
}

void bind_loop(nb::module_& module) {
  nb::class_<PythonLoop>(module, "Loop")
      .def(
          "begin",
          [](PythonLoop& self, std::uint64_t total, std::uint64_t start) {
            require(unlocked([&] { return self.loop.begin({total, start}); }));
          },
          "total"_a, "start"_a)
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
