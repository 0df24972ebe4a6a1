// standfast._native: the job and its table. python/standfast/_native.pyi describes the module.
#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>
#include <utility>

#include "counter.hpp"
#include "flight.hpp"
#include "group.hpp"
#include "interpreter.hpp"
#include "loop.hpp"
#include "standfast/standfast.hpp"
#include "store.hpp"
#include "wakeup.hpp"

namespace standfast::python {
namespace {

using namespace nb::literals;

struct Membership {
  explicit Membership(Job joined) : job(std::move(joined)), world(job.world()) {}

  Job job;
  PythonGroup world;
};

std::string stack() {
  const Guest guest;
  if (!guest.admitted()) return {};
  try {
    return nb::cast<std::string>(nb::module_::import_("standfast._stack").attr("describe")());
  } catch (const nb::python_error& error) {
    return std::string("Its stack cannot be read: ") + error.what();
  }
}

/// The result is never freed: other threads and collectives in flight may use it until the process
/// ends, and Python's exit handler has left the job by then.
Membership* join() {
  auto* const membership = new Membership(
      require(unlocked([] { return init({.interrupted = interrupted, .stack = stack}); })));
  note_joined();
  return membership;
}

void leave(Membership& self, std::string_view failure) {
  end_lone_waits();
  {
    const Unlocked scope;
    if (failure.empty()) {
      self.job.leave_at_exit();
    } else {
      self.job.leave(failure);
    }
  }
  {
    const nb::error_scope interruption;
    begin_exit();
    settle_all();
  }
  throw_if_interrupted();
}

/// A counter needs no job, so a thread may be waiting for one.
void exit_without_job() {
  if (!LoneWait::any()) return;
  end_lone_waits();
  begin_exit();
}

void fail_at_exit() {
  Py_AtExit([] {
    static_cast<void>(std::fflush(nullptr));
    std::_Exit(EXIT_FAILURE);
  });
}

/// A handler in Python is not told who sent a signal, and an ignored one would stay so across exec.
void heed_only_parent() {
  struct sigaction action{};
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  action.sa_sigaction = [](int /*number*/, siginfo_t* info, void* /*context*/) {
    if (info->si_pid == ::getppid()) std::_Exit(EXIT_SUCCESS);
  };
  for (const int number : {SIGTERM, SIGUSR1}) ::sigaction(number, &action, nullptr);
}

std::string_view view_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }
nb::bytes bytes_of(const std::string& text) { return nb::bytes(text.data(), text.size()); }

void bind_table(nb::module_& module) {
  using Key = std::string_view;
  nb::class_<Table>(module, "Table")
      .def("set",
           [](Table& table, Key key, const nb::bytes& value) {
             require(unlocked([&, view = view_of(value)] { return table.set(key, view); }));
           })
      .def("append",
           [](Table& table, Key key, const nb::bytes& value) {
             require(unlocked([&, view = view_of(value)] { return table.append(key, view); }));
           })
      .def("get",
           [](Table& table, Key key, double timeout) {
             return bytes_of(require(unlocked([&] { return table.get(key, Seconds(timeout)); })));
           })
      .def("add",
           [](Table& table, Key key, std::int64_t amount) {
             return require(unlocked([&] { return table.add(key, amount); }));
           })
      .def("compare_set",
           [](Table& table, Key key, const nb::bytes& expected, const nb::bytes& desired) {
             const auto from = view_of(expected);
             const auto to = view_of(desired);
             return bytes_of(require(unlocked([&] { return table.compare_set(key, from, to); })));
           })
      .def("contains",
           [](Table& table, Key key) {
             return require(unlocked([&] { return table.contains(key); }));
           })
      .def("erase", [](Table& table,
                       Key key) { return require(unlocked([&] { return table.erase(key); })); })
      .def("size", [](Table& table) { return require(unlocked([&] { return table.size(); })); });
}

void bind_job(nb::module_& module) {
  nb::class_<Membership>(module, "Membership")
      .def_prop_ro("world", [](Membership& self) -> PythonGroup& { return self.world; })
      .def_prop_ro("store", [](Membership& self) -> Store& { return self.job.store(); })
      .def_prop_ro("table", [](Membership& self) -> Table& { return self.job.table(); })
      .def("protect",
           [](Membership& self, nb::object state, nb::handle every, nb::dict phases) {
             return make_loop(self.job, std::move(state), every, std::move(phases));
           })
      .def(
          "report",
          [](Membership& self, std::string_view failure) {
            unlocked([&] {
              self.job.leave(failure);
              return true;
            });
          },
          "failure"_a)
      .def("leave", &leave, "failure"_a);

  module.def("join", &join, nb::rv_policy::reference);
  module.def("exit_without_job", &exit_without_job);
  module.def("fail_at_exit", &fail_at_exit);
  module.def("heed_only_parent", &heed_only_parent);
  module.def("replaced", &replaced, "Whether this process takes the place of a lost rank.");
  module.def("job_id", &job_id, "The same in every process of a job, replacements included.");
}

}  // namespace
}  // namespace standfast::python

NB_MODULE(_native, module) {
  nanobind::set_leak_warnings(false);
  standfast::python::bind_work(module);
  standfast::python::bind_counter(module);
  standfast::python::bind_group(module);
  standfast::python::bind_wakeup(module);
  standfast::python::bind_loop(module);
  standfast::python::bind_store(module);
  standfast::python::bind_table(module);
  standfast::python::bind_job(module);
}
