// The counters of an operation, and what they mean for its packed copies. All of it needs the GIL.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <memory>
#include <string_view>

#include "standfast/counter.hpp"

namespace standfast::python {

namespace nb = nanobind;

/// What is in flight on one counter. A trigger fires without Python, which alone unpacks a copy, so
/// a counter is never used for both at once.
struct Uses {
  std::weak_ptr<bool> copies;
  std::weak_ptr<bool> triggers;
};

struct PythonCounter {
  Counter counter;
  std::shared_ptr<Uses> uses = std::make_shared<Uses>();
};

/// An operation holds these until it has landed. Either may be null.
struct Claims {
  std::shared_ptr<bool> copy;
  std::shared_ptr<bool> trigger;
};

/// The counter that an endpoint's operations count on here, and the one that they wait for. Either
/// may be null.
struct Ties {
  /// For an operation whose input or output may be a packed copy. Throws Refusal.
  [[nodiscard]] Claims claim(bool packed_input, bool packed_output) const;

  std::shared_ptr<Uses> local;
  std::shared_ptr<Uses> trigger;
};

/// An endpoint's ties, and the counters that a call's arguments put in their place.
struct Counting {
  Counting() = default;
  /// Each is a counter or None. Throws Refusal.
  Counting(Ties before, nb::handle local, std::string_view local_name, nb::handle remote = Py_None,
           std::string_view remote_name = {});

  /// For a Group or a Window.
  template <typename Endpoint>
  [[nodiscard]] Endpoint on(const Endpoint& endpoint) const {
    return counters.local || counters.remote ? endpoint.endpoint(counters) : endpoint;
  }

  Counters counters;
  Ties ties;
};

/// The arguments of `when`, and the ties that it leaves.
struct Trigger {
  Counter counter;
  std::uint64_t threshold = 0;
  Ties ties;
};

/// Raises `InvalidArgument`.
Trigger parse_trigger(const Ties& before, nb::handle counter, nb::handle threshold);

/// Throws Refusal.
const PythonCounter& parse_counter(nb::handle object, std::string_view argument);

}  // namespace standfast::python
