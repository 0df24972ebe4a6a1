// Whatever shows a count reads it first and settles afterwards, so all that it covers is unpacked.
#include "counter.hpp"

#include <nanobind/stl/string.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "flight.hpp"
#include "interpreter.hpp"
#include "ties.hpp"
#include "values.hpp"
#include "wakeup.hpp"

namespace standfast::python {
namespace {

constexpr Seconds kTimeoutWithoutJob{600};

/// Guarded by the GIL.
bool& joined() {
  static bool state = false;
  return state;
}

template <typename Reading>
Reading settled(Reading reading) {
  settle_counted();
  return reading;
}

Status wait_without_job(const Counter& counter, std::uint64_t threshold, Seconds timeout) {
  const auto began = std::chrono::steady_clock::now();
  while (!counter.test(threshold)) {
    const Seconds left = timeout - (std::chrono::steady_clock::now() - began);
    if (left.count() <= 0) {
      return Error(ErrorKind::timeout, "the wait for a counter failed: the count was " +
                                           std::to_string(counter.value()) + " of " +
                                           std::to_string(threshold) + " at the deadline");
    }
    if (interrupted()) return Error(ErrorKind::aborted, "the wait for a counter was interrupted");
    static_cast<void>(counter.wait_for(threshold, std::min(left, kSignalInterval)));
  }
  return counter.wait(threshold, Seconds::zero());
}

void wait(const PythonCounter& self, nb::handle threshold, nb::handle timeout) {
  refuse_if_exiting();
  const Visit visit;
  std::uint64_t count = 0;
  std::optional<Seconds> limit;
  parse_or_raise("wait", [&] {
    count = parse_unsigned(threshold, "threshold");
    limit = parse_timeout(timeout);
  });
  const LoneWait lone;
  Cargo none;  // It holds a step's fault back, as for a message.
  run_with(none, [&, has_job = joined()] {
    return has_job ? self.counter.wait(count, limit)
                   : wait_without_job(self.counter, count, limit.value_or(kTimeoutWithoutJob));
  });
  settle_counted();
}

std::uint64_t number_for(const char* call, nb::handle object, const char* argument) {
  std::uint64_t number = 0;
  parse_or_raise(call, [&] { number = parse_unsigned(object, argument); });
  return number;
}

bool test(const PythonCounter& self, nb::handle threshold) {
  return settled(self.counter.test(number_for("test", threshold, "threshold")));
}

void add(const PythonCounter& self, nb::handle amount) {
  self.counter.add(number_for("add", amount, "amount"));
}

nb::object reached(nb::handle_t<PythonCounter> self, nb::handle threshold, nb::handle timeout) {
  const std::uint64_t count = number_for("reached", threshold, "threshold");
  return coroutine("reached", timeout, self, count);
}

std::string describe(const PythonCounter& self) {
  return settled("<standfast.Counter: value " + std::to_string(self.counter.value()) + ", errors " +
                 std::to_string(self.counter.errors()) + ">");
}

}  // namespace

void note_joined() { joined() = true; }

void bind_counter(nb::module_& module) {
  const auto timeout = any("timeout") = nb::none();
  nb::class_<PythonCounter>(module, "Counter", "Counts each operation once its data is visible.")
      .def(nb::init<>())
      .def_prop_ro("value", [](const PythonCounter& self) { return settled(self.counter.value()); })
      .def_prop_ro("errors",
                   [](const PythonCounter& self) { return settled(self.counter.errors()); })
      .def("__repr__", &describe)
      .def("wait", &wait, any("threshold"), timeout,
           "Returns at the threshold. Until then it raises at an error, or at the deadline.")
      .def("test", &test, any("threshold"), "Whether wait() would return or raise at once.")
      .def("reached", &reached, any("threshold"), timeout, "wait() for asyncio.")
      .def("add", &add, any("amount") = 1)
      .def(
          "reset", [](const PythonCounter& self) { self.counter.reset(); },
          "Sets both counts to 0.");
}

}  // namespace standfast::python
