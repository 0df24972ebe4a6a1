#include "flight.hpp"

#include <nanobind/stl/shared_ptr.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <limits>
#include <map>
#include <utility>
#include <vector>

#include "interpreter.hpp"

namespace standfast::python {
namespace {

using namespace nb::literals;

constexpr Seconds kSignalInterval{0.1};
/// Messages end in any order. A call looks at this many, in turn, so its cost has a bound.
constexpr std::size_t kMessagesPerCall = 16;

using Queue = std::deque<std::shared_ptr<Flight>>;

struct Airborne {
  std::map<const Group*, Queue> collectives;  ///< Those of one group end in order.
  Queue messages;
};

/// It is never destroyed, so neither is a flight that still uses its arrays.
Airborne& airborne() {
  static auto* const flights = new Airborne;
  return *flights;
}

std::shared_ptr<Flight> pop(Queue& queue) {
  std::shared_ptr<Flight> first = std::move(queue.front());
  queue.pop_front();
  return first;
}

void land_those_done(std::size_t most_messages) {
  auto& [collectives, messages] = airborne();
  if (collectives.empty() && messages.empty()) return;
  const Visit visit;
  // Dropping a load can run Python code and other threads, so it comes after every delivery.
  std::vector<std::shared_ptr<Flight::Load>> loads;
  for (auto& [group, queue] : collectives) {
    while (!queue.empty() && queue.front()->done()) loads.push_back(pop(queue)->land());
  }
  std::erase_if(collectives, [](const auto& entry) { return entry.second.empty(); });
  for (std::size_t left = std::min(most_messages, messages.size()); left > 0; --left) {
    if (messages.front()->done()) {
      loads.push_back(messages.front()->land());
    } else {
      messages.push_back(messages.front());
    }
    messages.pop_front();
  }
}

}  // namespace

void settle() { land_those_done(kMessagesPerCall); }
void settle_all() { land_those_done(std::numeric_limits<std::size_t>::max()); }

nb::object Flight::launch(Traffic traffic, const SharedGroup& group, Cargo cargo,
                          const std::function<Work()>& start) {
  settle();
  traffic_ = traffic;
  load_->group = group;
  load_->cargo = std::move(cargo);
  {
    const Unlocked scope;
    load_->work.emplace(start());
  }
  auto& [collectives, messages] = airborne();
  (traffic == Traffic::collective ? collectives[group.get()] : messages)
      .push_back(shared_from_this());
  throw_if_interrupted();
  return nb::cast(shared_from_this());
}

std::shared_ptr<Flight::Load> Flight::land() {
  if (!load_) return nullptr;
  const Status outcome = load_->work->wait();
  if (traffic_ == Traffic::receive && outcome.ok()) {
    envelope_ = load_->work->envelope().value();
    status_ = load_->cargo.deliver(outcome, envelope_.bytes);
  } else {
    status_ = load_->cargo.deliver(outcome);
  }
  return std::exchange(load_, nullptr);
}

bool Flight::test() {
  if (load_ && !load_->work->test()) return false;
  const Visit visit;
  settle();  // The caller may count on the group's earlier collectives being delivered too.
  land();
  return true;
}

bool Flight::wait_for(double seconds) {
  const Visit visit;
  const auto began = std::chrono::steady_clock::now();
  while (!test()) {
    const Seconds left = Seconds(seconds) - (std::chrono::steady_clock::now() - began);
    if (!(left.count() > 0)) return false;
    const Seconds slice = std::min(kSignalInterval, left);
    const std::shared_ptr<Load> load = load_;  // Another thread may land it meanwhile.
    if (!unlocked([&] { return load->work->wait_for(slice); }) && PyErr_CheckSignals() != 0) {
      throw nb::python_error();
    }
  }
  return true;
}

nb::object Flight::wait() {
  wait_for(std::numeric_limits<double>::infinity());
  require(status_);
  return traffic_ == Traffic::receive ? nb::cast(envelope_, nb::rv_policy::copy) : nb::none();
}

bool Flight::cancel() {
  const Visit visit;
  const std::shared_ptr<Load> load = load_;
  return load && unlocked([&] { return load->work->cancel(); }) && test();
}

void bind_work(nb::module_& module) {
  nb::class_<Flight>(module, "Work", "A collective, a send or a receive in flight.")
      .def("test", &Flight::test, "Whether wait() would return or raise at once.")
      .def("wait", &Flight::wait,
           "Waits for the end, and raises if it failed. A receive returns its Envelope.")
      .def("wait_for", &Flight::wait_for, "seconds"_a,
           "Waits no longer than that, and returns test(). The work goes on.")
      .def("cancel", &Flight::cancel,
           "Withdraws a send or a receive that nothing has matched, and says whether it did.");
  module.def("settle", &settle_all);
}

}  // namespace standfast::python
