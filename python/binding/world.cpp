#include "world.hpp"

#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <chrono>
#include <limits>
#include <utility>

#include "interpreter.hpp"

namespace standfast::python {
namespace {

using namespace nb::literals;

constexpr Seconds kSignalInterval{0.1};

/// Python's `Work`. Dropping it leaves the flight to the world.
class WorkHandle {
 public:
  WorkHandle(World& world, std::shared_ptr<Flight> flight)
      : world_(&world), flight_(std::move(flight)) {}

  bool test() {
    if (!flight_->work.test()) return false;
    const Visit visit;
    world_->settle();  // The caller may count on the earlier collectives being delivered too.
    return flight_->land();
  }

  bool wait_for(double seconds) {
    const auto began = std::chrono::steady_clock::now();
    while (!test()) {
      const Seconds left = Seconds(seconds) - (std::chrono::steady_clock::now() - began);
      if (left <= Seconds::zero()) return false;
      const Seconds slice = std::min(kSignalInterval, left);
      if (!unlocked([&] { return flight_->work.wait_for(slice); }) && PyErr_CheckSignals() != 0) {
        throw nb::python_error();
      }
    }
    return true;
  }

  void wait() {
    wait_for(std::numeric_limits<double>::infinity());
    require(flight_->status.value_or(Status()));
  }

 private:
  World* world_;
  std::shared_ptr<Flight> flight_;
};

/// An argument of any type, None included.
constexpr auto any(const char* name) { return nb::arg(name).none(); }

bool truth(nb::handle object) { return static_cast<bool>(nb::bool_(object)); }

nb::object allreduce(World& world, nb::handle array, nb::handle op, nb::handle out,
                     nb::handle label, nb::handle timeout, nb::handle wait) {
  return world.issue({Collective::allreduce, array, out, op, {}, label, timeout}, truth(wait));
}

nb::object broadcast(World& world, nb::handle array, nb::handle root, nb::handle label,
                     nb::handle timeout, nb::handle wait) {
  return world.issue({Collective::broadcast, array, {}, {}, root, label, timeout}, truth(wait));
}

nb::object allgather(World& world, nb::handle array, nb::handle out, nb::handle label,
                     nb::handle timeout, nb::handle wait) {
  return world.issue({Collective::allgather, array, out, {}, {}, label, timeout}, truth(wait));
}

nb::object barrier(World& world, nb::handle label, nb::handle timeout, nb::handle wait) {
  return world.issue({.label = label, .timeout = timeout}, truth(wait));
}

nb::object issue(World& world, Collective kind, nb::handle array, nb::handle out, nb::handle op,
                 nb::handle root, nb::handle label, nb::handle timeout, Replay replay,
                 std::string_view refusal, bool wait) {
  return world.issue({kind, array, out, op, root, label, timeout, replay, refusal}, wait);
}

}  // namespace

Flight::Flight(Group& group, const Arguments& arguments, bool hold_faults)
    : request(arguments, hold_faults), work([&] {
        const Unlocked scope;
        return group.start(request.call());
      }()) {}

bool Flight::land() {
  if (status) return true;
  if (!work.test()) return false;
  status = request.finish(work.wait());
  return true;
}

nb::object World::issue(const Arguments& arguments, bool wait) {
  if (exiting()) raise({ErrorKind::aborted, "this process has left the job"});
  const Visit visit;
  if (!wait) {
    settle();
    auto flight = std::make_shared<Flight>(*group_, arguments, hold_faults_);
    flights_.push_back(flight);
    throw_if_interrupted();
    return nb::cast(WorkHandle(*this, std::move(flight)));
  }
  Request request(arguments, hold_faults_);
  const Status outcome = unlocked([&] { return group_->run(request.call()); });
  settle();
  require(request.finish(outcome));
  return nb::none();
}

void World::settle() {
  while (!flights_.empty() && flights_.front()->work.test()) {
    // Letting an array go can run Python code, which may come back here.
    const std::shared_ptr<Flight> flight = std::move(flights_.front());
    flights_.pop_front();
    flight->land();
  }
}

void bind_world(nb::module_& module) {
  nb::enum_<Collective>(module, "Collective")
      .value("barrier", Collective::barrier)
      .value("broadcast", Collective::broadcast)
      .value("allgather", Collective::allgather)
      .value("allreduce", Collective::allreduce);
  nb::enum_<Replay>(module, "Replay")
      .value("restore", Replay::restore)
      .value("best_effort", Replay::best_effort)
      .value("verify", Replay::verify);

  nb::class_<WorkHandle>(module, "Work", "A collective in flight.")
      .def("test", &WorkHandle::test, "Whether wait() would return or raise at once.")
      .def("wait", &WorkHandle::wait, "Waits for the end, and raises if the collective failed.")
      .def("wait_for", &WorkHandle::wait_for, "seconds"_a,
           "Waits no longer than that, and returns test(). The collective goes on.");

  const auto label = any("label") = nb::none();
  const auto timeout = any("timeout") = nb::none();
  const auto wait = any("wait") = true;
  nb::class_<World>(module, "Group", "Ranks that call the same collectives in the same order.")
      .def_prop_ro("rank", [](const World& world) { return world.group().rank(); })
      .def_prop_ro("size", [](const World& world) { return world.group().size(); })
      .def("allreduce", &allreduce, any("array"), any("op") = "sum", nb::kw_only(),
           any("out") = nb::none(), label, timeout, wait,
           "Reduces over all ranks, in place or into `out`.")
      .def("broadcast", &broadcast, any("array"), any("root") = 0, nb::kw_only(), label, timeout,
           wait, "Gives every rank the root's array.")
      .def("allgather", &allgather, any("array"), any("out"), nb::kw_only(), label, timeout, wait,
           "Fills `out` with every rank's array, in rank order.")
      .def("barrier", &barrier, nb::kw_only(), label, timeout, wait, "Waits for all ranks.");

  module.def("issue", &issue, "group"_a, "kind"_a, any("array"), any("out"), any("op"), any("root"),
             any("label"), any("timeout"), "replay"_a, "refusal"_a, "wait"_a);
  module.def("hold_faults", [](World& world, bool hold) { world.hold_faults(hold); });
  module.def("settle", [](World& world) { world.settle(); });
}

}  // namespace standfast::python
