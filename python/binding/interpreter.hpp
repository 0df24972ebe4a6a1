// Living with the interpreter: its lock, its signals, its exceptions and its end.
#pragma once

#include <nanobind/nanobind.h>

#include <utility>

#include "standfast/error.hpp"

namespace standfast::python {

namespace nb = nanobind;

/// Releases the GIL for its lifetime, until `stop_unlocking` has been called.
class Unlocked {
 public:
  Unlocked();
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  Unlocked(Unlocked&&) = delete;
  Unlocked& operator=(Unlocked&&) = delete;
  ~Unlocked();

 private:
  PyThreadState* saved_ = nullptr;
};

/// Waits for every Unlocked to end, and makes later ones keep the GIL. Python ends a thread that
/// asks for the GIL during finalisation, and that would abort the process from inside our frames.
/// Call it only after leaving the job, when no call waits any more.
void stop_unlocking();

/// `InitOptions::interrupted`: runs the signal handlers, and leaves their exception pending.
bool interrupted();

inline void throw_if_interrupted() {
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
}

/// Runs `wait` without the GIL. An exception from a signal handler takes the place of its result.
template <typename Wait>
auto unlocked(Wait wait) {
  auto result = [&] {
    const Unlocked scope;
    return wait();
  }();
  throw_if_interrupted();
  return result;
}

/// Throws the `standfast.Error` for `error`.
[[noreturn]] void raise(const Error& error);

inline void require(const Status& status) {
  if (!status.ok()) raise(status.error());
}

template <typename T>
T require(Result<T> result) {
  if (!result.ok()) raise(result.error());
  return std::move(result).value();
}

}  // namespace standfast::python
