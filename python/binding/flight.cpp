#include "flight.hpp"

#include <nanobind/stl/shared_ptr.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <limits>
#include <map>
#include <thread>
#include <utility>
#include <vector>

#include "interpreter.hpp"

namespace standfast::python {
namespace {

using namespace nb::literals;

/// Messages end in any order. A call looks at this many, in turn, so its cost has a bound.
constexpr std::size_t kMessagesPerCall = 16;
constexpr std::size_t kAll = std::numeric_limits<std::size_t>::max();

using Queue = std::deque<std::shared_ptr<Flight>>;
using Loads = std::vector<std::shared_ptr<Flight::Load>>;

/// A counted copy that is in no queue yet.
struct Start {
  std::thread::id thread;
  std::weak_ptr<bool> alive;
};

struct Airborne {
  std::map<const Group*, Queue> collectives;  ///< Those of one group end in order.
  Queue messages;                             ///< Accesses too.
  Queue copies;                               ///< In place of `messages`, for counted copies.
  std::vector<Start> starting;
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

void land_some(Queue& queue, std::size_t most, Loads& loads) {
  for (std::size_t left = std::min(most, queue.size()); left > 0; --left) {
    if (queue.front()->done()) {
      loads.push_back(queue.front()->land());
    } else {
      queue.push_back(queue.front());
    }
    queue.pop_front();
  }
}

void land_those_done(std::size_t most_messages, std::size_t most_copies) {
  auto& [collectives, messages, copies, starting] = airborne();
  if (collectives.empty() && messages.empty() && copies.empty()) return;
  const Visit visit;
  // Dropping a load can run Python code and other threads, so it comes after every delivery.
  Loads loads;
  for (auto& [group, queue] : collectives) {
    while (!queue.empty() && queue.front()->done()) loads.push_back(pop(queue)->land());
  }
  std::erase_if(collectives, [](const auto& entry) { return entry.second.empty(); });
  land_some(messages, most_messages, loads);
  land_some(copies, most_copies, loads);
}

}  // namespace

void settle() { land_those_done(kMessagesPerCall, kMessagesPerCall); }
void settle_all() { land_those_done(kAll, kAll); }

void settle_counted() {
  // One may have been counted already, while its thread waits for the GIL to put it in its queue.
  for (const Start& start : std::vector(airborne().starting)) {
    while (start.thread != std::this_thread::get_id() && !start.alive.expired() && !exiting()) {
      const Unlocked scope;
      std::this_thread::yield();
    }
  }
  land_those_done(kMessagesPerCall, kAll);
}

nb::object Flight::launch(Traffic traffic, const SharedGroup& group, Cargo cargo, bool blocks,
                          const std::function<Work()>& start) {
  settle();
  traffic_ = traffic;
  load_->group = group;
  load_->cargo = std::move(cargo);
  take_off(start);
  try {
    throw_if_interrupted();
    return blocks ? wait() : nb::cast(shared_from_this());
  } catch (const nb::python_error&) {
    if (blocks) give_up();
    throw;
  }
}

void Flight::take_off(const std::function<Work()>& start) {
  auto& [collectives, messages, copies, starting] = airborne();
  const bool copy = load_->cargo.is_counted_copy();
  const auto alive = copy ? std::make_shared<bool>() : nullptr;
  std::erase_if(starting, [](const Start& each) { return each.alive.expired(); });
  if (copy) starting.push_back({std::this_thread::get_id(), alive});
  {
    const Unlocked scope;
    load_->work.emplace(start());
  }
  Queue& unordered = copy ? copies : messages;
  (traffic_ == Traffic::collective ? collectives[load_->group.get()] : unordered)
      .push_back(shared_from_this());
}

/// Does what an interruption does to a blocking call.
void Flight::give_up() {
  const std::shared_ptr<Load> load = load_;
  if (!load) return;
  const Unlocked scope;
  if (traffic_ == Traffic::collective) {
    load->group->abort("its wait was interrupted");
  } else {
    load->work->cancel();
  }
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
  if (const Visit visit; read_result_.is_valid()) return read_result_();
  return traffic_ == Traffic::receive ? nb::cast(envelope_, nb::rv_policy::copy) : nb::none();
}

bool Flight::cancel() {
  const Visit visit;
  const std::shared_ptr<Load> load = load_;
  return load && unlocked([&] { return load->work->cancel(); }) && test();
}

void Flight::watch(const Wakeup& wakeup) const {
  const Visit visit;
  if (const std::shared_ptr<Load> load = load_) {
    const Unlocked scope;
    wakeup.watch(*load->work);
  } else {
    wakeup.ring();
  }
}

void bind_work(nb::module_& module) {
  nb::class_<Flight>(module, "Work", "An operation in flight.")
      .def("test", &Flight::test, "Whether wait() would return or raise at once.")
      .def("wait", &Flight::wait,
           "Waits for the end, and raises if it failed. Returns what the blocking call would.")
      .def("wait_for", &Flight::wait_for, "seconds"_a,
           "Waits no longer than that, and returns test(). The work goes on.")
      .def("cancel", &Flight::cancel,
           "Withdraws an unmatched message or an access that has not begun. Says whether it did.")
      .def("__await__", [](nb::handle_t<Flight> self) {
        return nb::module_::import_("standfast._awaiting")
            .attr("outcome")(self)
            .attr("__await__")();
      });
  module.def("settle", &settle_all);
}

}  // namespace standfast::python
