// The operations on a window. A bad argument is this rank's error alone.
#include <nanobind/stl/string_view.h>

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "interpreter.hpp"
#include "values.hpp"
#include "window.hpp"

namespace standfast::python {
namespace {

using Any = nb::handle;
using Kind = standfast::Access::Kind;

/// Arguments as the caller gave them, of any type.
struct Given {
  const char* call = "";
  Kind kind = Kind::put;
  Any data{};  ///< An array or a number. Of compare_swap, the expected one.
  Any rank{};
  Any offset{};
  Any counter{};
  Any timeout{};
  Any wait = Py_True;
  Any immediate = Py_None;
  Any remote_counter = Py_None;
  Any op{};
  Any desired{};
};

bool is_atomic(Kind kind) { return kind == Kind::fetch_add || kind == Kind::compare_swap; }

bool is_plain_number(Any object) {
  return PyObject_CheckBuffer(object.ptr()) == 0 &&
         (PyLong_Check(object.ptr()) || PyFloat_Check(object.ptr()) ||
          PyComplex_Check(object.ptr()));
}

nb::module_ numbers() { return nb::module_::import_("standfast._numbers"); }

nb::object encode(Any number, const char* argument, const Element& element) {
  nb::object encoded = numbers().attr("encode")(number, name_of(element.type), element.bytes);
  if (nb::isinstance<nb::str>(encoded)) throw Refusal(argument, nb::str(encoded).c_str());
  return encoded;
}

template <typename Void>
Buffer<Void> seen_as(Buffer<Void> buffer, const Element& element) {
  return {buffer.data, buffer.bytes() / element.bytes, element.type, element.width()};
}

/// One operation, ready to run.
class Operation {
 public:
  Operation(const PythonWindow& window, const Given& given) : window_(window) {
    refuse_if_exiting();
    parse_or_raise(given.call, [&] {
      parse(given);
      load(given);
    });
  }

  nb::object issue() {
    const Window window = counting_.on(window_.window);
    if (!waits_ || cargo_.is_counted_copy()) {
      return std::make_shared<Flight>(read_result_)
          ->launch(Traffic::access, window_.context, std::move(cargo_), waits_,
                   [&] { return window.start(access_); });
    }
    run_with(cargo_, [&] { return window.run(access_); });
    return read_result_.is_valid() ? read_result_() : nb::none();
  }

  void inject() {
    const Window window = counting_.on(window_.window);
    run_with(cargo_, [&] {
      return window.inject(access_.input, access_.rank, access_.offset, access_.options);
    });
  }

 private:
  void parse(const Given& given) {
    access_.kind = given.kind;
    access_.rank = parse_rank(given.rank, "the rank");
    access_.offset = parse_unsigned(given.offset, "offset");
    access_.options.timeout = parse_timeout(given.timeout);
    if (!given.immediate.is_none())
      access_.options.immediate = parse_unsigned(given.immediate, "immediate");
    if (given.kind == Kind::accumulate) {
      if (PyCallable_Check(given.op.ptr()) != 0)
        throw Refusal("op", "must be the name of an operator: a window takes no function");
      access_.op = parse_op(given.op);
    }
    waits_ = parse_truth(given.wait);
    counting_ = {window_.ties, given.counter, "counter", given.remote_counter, "remote_counter"};
  }

  void load(const Given& given) {
    const Element& element = window_.exposed->element();
    const bool numeric =
        is_atomic(given.kind) || (given.kind != Kind::get && is_plain_number(given.data));
    nb::object input;
    nb::object output;
    if (given.kind == Kind::compare_swap) {
      input = encode(given.data, "expected", element);
      input = input + encode(given.desired, "desired", element);
    } else if (numeric) {
      input = encode(given.data, "the value", element);
    } else {
      (given.kind == Kind::get ? output : input) = nb::borrow(given.data);
    }
    if (is_atomic(given.kind)) {
      const nb::object room = numbers().attr("Room")(name_of(element.type), element.bytes);
      output = room.attr("memory");
      read_result_ = room.attr("read");
      cargo_.show_faults();  // A loop that waits for some value would never end on a made-up one.
    }

    const auto take = [](const nb::object& array, Access access) {
      return array.is_valid() ? std::make_shared<const Array>(array, "the array", access) : nullptr;
    };
    cargo_.load(take(input, Access::read), take(output, Access::write), counting_.ties);
    const bool as_bytes = numeric || (window_.exposed->untyped() && given.kind != Kind::accumulate);
    access_.input = as_bytes ? seen_as(cargo_.input(), element) : cargo_.input();
    access_.output = as_bytes ? seen_as(cargo_.output(), element) : cargo_.output();
  }

  Visit visit_;
  const PythonWindow& window_;
  standfast::Access access_;
  bool waits_ = true;
  Counting counting_;
  Cargo cargo_;
  nb::object read_result_;
};

nb::object put(const PythonWindow& self, Any array, Any to, Any offset, Any immediate, Any counter,
               Any remote, Any timeout, Any wait) {
  return Operation(self,
                   {"put", Kind::put, array, to, offset, counter, timeout, wait, immediate, remote})
      .issue();
}

void inject(const PythonWindow& self, Any array, Any to, Any offset, Any immediate, Any counter,
            Any remote, Any timeout) {
  Operation(self,
            {"inject", Kind::put, array, to, offset, counter, timeout, Py_True, immediate, remote})
      .inject();
}

nb::object accumulate(const PythonWindow& self, Any array, Any to, Any offset, Any op,
                      Any immediate, Any counter, Any remote, Any timeout, Any wait) {
  return Operation(self, {"accumulate", Kind::accumulate, array, to, offset, counter, timeout, wait,
                          immediate, remote, op})
      .issue();
}

nb::object get(const PythonWindow& self, Any array, Any source, Any offset, Any counter,
               Any timeout, Any wait) {
  return Operation(self, {"get", Kind::get, array, source, offset, counter, timeout, wait}).issue();
}

nb::object fetch_add(const PythonWindow& self, Any value, Any rank, Any offset, Any counter,
                     Any timeout, Any wait) {
  return Operation(self,
                   {"fetch_add", Kind::fetch_add, value, rank, offset, counter, timeout, wait})
      .issue();
}

nb::object compare_swap(const PythonWindow& self, Any expected, Any desired, Any rank, Any offset,
                        Any counter, Any timeout, Any wait) {
  Given given{"compare_swap", Kind::compare_swap, expected, rank, offset, counter, timeout, wait};
  given.desired = desired;
  return Operation(self, given).issue();
}

nb::object flush(const PythonWindow& self, Any rank, Any timeout, Any wait) {
  refuse_if_exiting();
  const Visit visit;
  std::optional<int> target;
  std::optional<Seconds> limit;
  bool waits = true;
  parse_or_raise("flush", [&] {
    if (!rank.is_none()) target = parse_rank(rank, "rank");
    limit = parse_timeout(timeout);
    waits = parse_truth(wait);
    if (!waits && !target) throw Refusal("wait=False", "needs a rank");
  });
  Cargo none;
  if (waits || !target) {
    run_with(none, [&] { return self.window.flush(target, limit); });
    return nb::none();
  }
  const standfast::Access access{.kind = Kind::flush, .rank = *target, .options = {{}, limit}};
  return std::make_shared<Flight>()->launch(Traffic::access, self.context, std::move(none), false,
                                            [&] { return self.window.start(access); });
}

}  // namespace

void bind_accesses(nb::class_<PythonWindow>& window) {
  const auto array = any("array");
  const auto offset = any("offset") = 0;
  const auto immediate = any("immediate") = nb::none();
  const auto counter = any("counter") = nb::none();
  const auto remote = any("remote_counter") = nb::none();
  const auto timeout = any("timeout") = nb::none();
  const auto wait = any("wait") = true;
  const nb::kw_only then;
  window
      .def("put", &put, array, any("to"), offset, then, immediate, counter, remote, timeout, wait,
           "Writes the array there. It returns when the array is free, maybe before it has landed.")
      .def("inject", &inject, array, any("to"), offset, then, immediate, counter, remote, timeout,
           "A put of at most INJECT_BYTES.")
      .def("accumulate", &accumulate, array, any("to"), offset, any("op") = "sum", then, immediate,
           counter, remote, timeout, wait, "As put, with `element = element op array`.")
      .def("get", &get, array, any("source"), offset, then, counter, timeout, wait,
           "Fills the array from there.")
      .def("fetch_add", &fetch_add, any("value"), any("rank"), offset, then, counter, timeout, wait,
           "Adds to one element, and returns its old value.")
      .def("compare_swap", &compare_swap, any("expected"), any("desired"), any("rank"), offset,
           then, counter, timeout, wait,
           "Stores `desired` if the element has the bits of `expected`. Returns the old value.")
      .def("flush", &flush, any("rank") = nb::none(), then, timeout, wait,
           "Waits until all that has begun in this context, for one rank or all, has landed.");
}

}  // namespace standfast::python
