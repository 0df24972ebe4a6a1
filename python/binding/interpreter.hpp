// Living with the interpreter: its lock, its signals, its exceptions and its end.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>
#include <utility>

#include "standfast/error.hpp"
#include "standfast/types.hpp"

namespace standfast::python {

namespace nb = nanobind;

/// How often a wait that the library cannot interrupt looks for signals.
inline constexpr Seconds kSignalInterval{0.1};

/// Marks frames in which the thread may lose the GIL, by releasing it or by running Python code.
class Visit {
 public:
  Visit();
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;
  Visit(Visit&&) = delete;
  Visit& operator=(Visit&&) = delete;
  ~Visit();
};

/// Releases the GIL for its lifetime, unless the process is `exiting`.
class Unlocked {
 public:
  Unlocked();
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  Unlocked(Unlocked&&) = delete;
  Unlocked& operator=(Unlocked&&) = delete;
  ~Unlocked();

 private:
  Visit visit_;
  PyThreadState* saved_ = nullptr;
};

/// Lets any thread, the library's too, hold the GIL for its lifetime, until `begin_exit`.
class Guest {
 public:
  Guest();
  Guest(const Guest&) = delete;
  Guest& operator=(const Guest&) = delete;
  Guest(Guest&&) = delete;
  Guest& operator=(Guest&&) = delete;
  ~Guest();

  [[nodiscard]] bool admitted() const { return state_.has_value(); }

 private:
  std::optional<PyGILState_STATE> state_;
};

/// Marks a wait of this thread's that leaving the job would not end. `interrupted` ends it after
/// `end_lone_waits`.
class LoneWait {
 public:
  LoneWait();
  LoneWait(const LoneWait&) = delete;
  LoneWait& operator=(const LoneWait&) = delete;
  LoneWait(LoneWait&&) = delete;
  LoneWait& operator=(LoneWait&&) = delete;
  ~LoneWait();

  [[nodiscard]] static bool any();
};

/// Before leaving the job at exit, which waits for a failure handler.
void end_lone_waits();

/// Makes `exiting` true, and waits for every Guest and Visit to end. Python ends a thread that asks
/// for the GIL during finalisation, which from inside our frames would crash the process. Call it
/// only after leaving the job, when no call waits any more.
void begin_exit();

/// If so, a call must neither release the GIL nor run Python code.
bool exiting();

/// Raises `Aborted` if the process is `exiting`.
void refuse_if_exiting();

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

/// The `standfast.Error` for `error`. It runs no Python code.
nb::object exception_for(const Error& error);
/// Throws that.
[[noreturn]] void raise(const Error& error);

/// The reverse, for a `standfast.Error`.
Error error_of(nb::handle exception);

inline void require(const Status& status) {
  if (!status.ok()) raise(status.error());
}

template <typename T>
T require(Result<T> result) {
  if (!result.ok()) raise(result.error());
  return std::move(result).value();
}

}  // namespace standfast::python
