// Opening and closing a window, its notices, and its copies.
#include "window.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "interpreter.hpp"
#include "values.hpp"
#include "wakeup.hpp"

namespace standfast::python {
namespace {

using Any = nb::handle;

/// It is never destroyed, since windows may outlive it.
std::set<const Exposed*>& open_windows() {
  static auto* const all = new std::set<const Exposed*>;
  return *all;
}

PythonWindow open_window(const PythonGroup& self, Any array, Any counter, Any label, Any timeout) {
  refuse_if_exiting();
  const Visit visit;
  Options options;
  std::optional<Counter> counted;
  Cargo::Shared memory;
  Output buffer;
  const std::string refusal = refusal_of([&] {
    options = parse_options(label, timeout);
    if (!counter.is_none()) counted = parse_counter(counter, "counter").counter;
    memory = std::make_shared<const Array>(array, "the array", Access::write);
    if (memory->scattered())
      throw Refusal("the array", "must be aligned and contiguous in C order to be a window");
    Bytes no_copy;
    buffer = memory->buffer(no_copy);
  });
  const Window window =
      outcome_of([&] { return self.group->window(buffer, counted, options, refusal); });
  return {std::make_shared<Exposed>(self.group, array, memory, window), self.group, window,
          self.ties};
}

void refuse_window(const PythonGroup& self, const nb::args& positional,
                   const nb::kwargs& keywords) {
  refuse_if_exiting();
  const Visit visit;
  const std::string refusal = misfit(positional, keywords);
  outcome_of([&] { return self.group->window({}, {}, {}, refusal); });
}

std::size_t size(const PythonWindow& self, Any rank) {
  int member = self.context->rank();
  parse_or_raise("size", [&] {
    if (!rank.is_none()) member = parse_rank(rank, "rank");
    if (member < 0 || member >= self.context->size()) {
      throw Refusal("rank " + std::to_string(member),
                    "is not one of the " + std::to_string(self.context->size()) + " ranks");
    }
  });
  return self.window.size(member);
}

std::optional<Notice> notice(const PythonWindow& self, Any timeout, Any wait) {
  refuse_if_exiting();
  const Visit visit;
  std::optional<Seconds> limit;
  bool waits = true;
  parse_or_raise("notice", [&] {
    limit = parse_timeout(timeout);
    waits = parse_truth(wait);
  });
  if (!waits) return outcome_of([&] { return self.window.try_notice(); });
  return outcome_of([&] { return self.window.notice(limit); });
}

PythonWindow through(const PythonWindow& self, Any endpoint) {
  const PythonGroup* other = nullptr;
  parse_or_raise("through",
                 [&] { other = &parse_instance<PythonGroup>(endpoint, "endpoint", "Group"); });
  return {self.exposed, other->group, self.window.through(*other->group), other->ties};
}

PythonWindow endpoint(const PythonWindow& self, Any local, Any remote) {
  Counting counting;
  parse_or_raise("endpoint", [&] { counting = {self.ties, local, "local", remote, "remote"}; });
  return {self.exposed, self.context, counting.on(self.window), counting.ties};
}

PythonWindow when(const PythonWindow& self, Any counter, Any threshold) {
  const Trigger trigger = parse_trigger(self.ties, counter, threshold);
  return {self.exposed, self.context, self.window.when(trigger.counter, trigger.threshold),
          trigger.ties};
}

/// The others may not have had the exception, so it must not wait for them.
void end_block(const PythonWindow& self, Any kind, Any /*exception*/, Any /*traceback*/) {
  if (kind.is_none()) {
    self.exposed->close(Py_None, Py_None);
  } else {
    self.exposed->withdraw();
  }
}

std::string describe(const Notice& notice) {
  return "Notice(source=" + std::to_string(notice.source) +
         ", immediate=" + std::to_string(notice.immediate) + ")";
}

}  // namespace

Exposed::Exposed(SharedGroup group, nb::handle array, Cargo::Shared memory, Window window)
    : group_(std::move(group)),
      array_(nb::borrow(array)),
      memory_(std::move(memory)),
      window_(std::move(window)),
      element_(memory_->element()),
      untyped_(element_.type == DataType::uint8 && !nb::hasattr(array, "dtype")) {
  open_windows().insert(this);
}

Exposed::~Exposed() { withdraw(); }

bool Exposed::covers(nb::handle array) {
  if (open_windows().empty()) return false;
  const Visit visit;
  std::optional<Array> seen;  // What is no array in CPU memory is in no window.
  refusal_of([&] { seen.emplace(array, "", Access::read); });
  return std::ranges::any_of(open_windows(), [&](const Exposed* each) {
    return each->array_.is(array) || (seen && seen->overlaps(*each->memory_));
  });
}

void Exposed::close(nb::handle label, nb::handle timeout) {
  if (closing_) return;
  refuse_if_exiting();
  closing_ = true;
  const Visit visit;
  Options options;
  const std::string refusal = refusal_of([&] { options = parse_options(label, timeout); });
  Cargo none;  // It holds a step's fault back, as for any collective.
  try {
    run_with(none, [&] {
      return refusal.empty() ? window_.close(options) : group_->run({.refusal = refusal});
    });
  } catch (...) {
    withdraw();
    throw;
  }
  withdraw();
}

void Exposed::withdraw() {
  const Visit visit;
  window_.withdraw();
  open_windows().erase(this);
  // Letting these go can run Python code, which must find the members in order.
  const Cargo::Shared memory = std::move(memory_);
  const nb::object array = std::exchange(array_, nb::none());
}

void bind_window(nb::module_& module, nb::class_<PythonGroup, Issuer>& group) {
  nb::class_<Notice>(module, "Notice", "Tells a window's owner of a write with immediate data.")
      .def_ro("source", &Notice::source, "The writer's rank in the group.")
      .def_ro("immediate", &Notice::immediate)
      .def("__repr__", &describe);

  const auto label = any("label") = nb::none();
  const auto timeout = any("timeout") = nb::none();
  nb::class_<PythonWindow> window(module, "Window", "Memory that a group's members have opened.");
  window
      .def_prop_ro(
          "array", [](const PythonWindow& self) { return self.exposed->array(); },
          "What this rank has opened, or None once the window is closed.")
      .def("size", &size, any("rank") = nb::none(), "The elements that a member has opened.")
      .def("notice", &notice, nb::kw_only(), timeout, any("wait") = true,
           "Takes this rank's oldest notice. With wait=False, None if nothing has come.")
      .def(
          "next_notice",
          [](nb::handle_t<PythonWindow> self, Any limit) {
            return coroutine("next_notice", limit, self);
          },
          nb::kw_only(), timeout, "notice() for asyncio.")
      .def("through", &through, any("endpoint"),
           "A copy that uses the context, the counters and the trigger of a copy of its group.")
      .def("endpoint", &endpoint, nb::kw_only(), any("local") = nb::none(),
           any("remote") = nb::none(), "A copy whose operations are counted.")
      .def("when", &when, any("counter"), any("threshold"),
           "A copy whose operations start once the counter has reached the threshold.")
      .def(
          "close",
          [](const PythonWindow& self, Any text, Any limit) { self.exposed->close(text, limit); },
          nb::kw_only(), label, timeout, "Collective. Waits until all members' writes have landed.")
      .def(
          "withdraw", [](const PythonWindow& self) { self.exposed->withdraw(); },
          "Closes this rank's part at once.")
      .def("__enter__", [](nb::handle_t<PythonWindow> self) { return nb::borrow(self); })
      .def("__exit__", &end_block, any("kind"), any("exception"), any("traceback"));
  bind_accesses(window);

  group
      .def("window", &open_window, any("array"), any("counter") = nb::none(), nb::kw_only(), label,
           timeout, "Collective. Opens the array; `counter` counts the writes that land in it.")
      .def("window", &refuse_window);
  module.def("in_window", &Exposed::covers, any("array"));
}

}  // namespace standfast::python
