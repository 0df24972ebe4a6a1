#include "wakeup.hpp"

#include <cstdint>
#include <new>

#include "flight.hpp"
#include "interpreter.hpp"
#include "standfast/wakeup.hpp"
#include "ties.hpp"
#include "window.hpp"

namespace standfast::python {
namespace {

void watch(const Wakeup& self, nb::handle what, nb::handle threshold) {
  const Visit visit;
  const bool counts = nb::isinstance<PythonCounter>(what);
  std::uint64_t count = 0;
  parse_or_raise("watch", [&] {
    if (!counts && !nb::isinstance<Flight>(what) && !nb::isinstance<PythonWindow>(what))
      throw Refusal("it takes a Work, a Counter or a Window, not " + shown(what));
    if (!counts && !threshold.is_none()) throw Refusal("only a Counter has a threshold");
    if (counts) count = parse_unsigned(threshold, "threshold");
  });
  if (counts) {
    self.watch(nb::cast<const PythonCounter&>(what).counter, count);
  } else if (nb::isinstance<Flight>(what)) {
    nb::cast<const Flight&>(what).watch(self);
  } else {
    self.watch(nb::cast<const PythonWindow&>(what).window);
  }
}

void clear(const Wakeup& self) {
  self.clear();
  settle_counted();
}

}  // namespace

void bind_wakeup(nb::module_& module) {
  nb::class_<Wakeup>(module, "Wakeup", "A file descriptor for epoll, poll or select.")
      .def("__init__", [](Wakeup* self) { new (self) Wakeup(require(Wakeup::open())); })
      .def("fileno", &Wakeup::fd)
      .def("watch", &watch, any("what"), any("threshold") = nb::none(),
           "Makes it readable once, when a wait for the work, the count or a notice would end.")
      .def("ring", &Wakeup::ring, "Makes it readable now. Any thread may call.")
      .def("clear", &clear, "Call it when it is readable, and then test what was watched.");
}

}  // namespace standfast::python
