#include "interpreter.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <atomic>
#include <chrono>
#include <set>
#include <string>
#include <thread>
#include <vector>

namespace standfast::python {
namespace {

/// Guarded by the GIL.
struct Visits {
  int open = 0;
  bool exiting = false;
  std::multiset<std::thread::id> lone_waiters;
  bool lone_waits_end = false;
};

Visits& visits() {
  static auto* const state = new Visits;  // Never destroyed, since other threads outlive `exit`.
  return *state;
}

/// Read before the GIL is taken.
struct Guests {
  std::atomic<int> inside = 0;
  std::atomic<bool> barred = false;
};

Guests& guests() {
  static Guests state;
  return state;
}

void let_others_run() {
  const nb::gil_scoped_release release;
  std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

const char* class_of(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::peer_failed:
      return "PeerFailed";
    case ErrorKind::mismatch:
      return "Mismatch";
    case ErrorKind::invalid_argument:
      return "InvalidArgument";
    case ErrorKind::timeout:
      return "Timeout";
    case ErrorKind::aborted:
      return "Aborted";
    case ErrorKind::excluded:
      return "Excluded";
    case ErrorKind::not_found:
      return "NotFound";
    case ErrorKind::system:
      break;
  }
  return "Error";
}

}  // namespace

Visit::Visit() { ++visits().open; }
Visit::~Visit() { --visits().open; }

Unlocked::Unlocked() {
  if (!exiting()) saved_ = PyEval_SaveThread();
}

Unlocked::~Unlocked() {
  if (saved_ != nullptr) PyEval_RestoreThread(saved_);
}

Guest::Guest() {
  ++guests().inside;
  if (!guests().barred) state_ = PyGILState_Ensure();
}

Guest::~Guest() {
  if (state_) PyGILState_Release(*state_);
  --guests().inside;
}

LoneWait::LoneWait() { visits().lone_waiters.insert(std::this_thread::get_id()); }

LoneWait::~LoneWait() {
  auto& waiters = visits().lone_waiters;
  waiters.erase(waiters.find(std::this_thread::get_id()));
}

bool LoneWait::any() { return !visits().lone_waiters.empty(); }

void end_lone_waits() { visits().lone_waits_end = true; }

void begin_exit() {
  // Guests first: a thread that waits for one must still release the GIL.
  guests().barred = true;
  while (guests().inside > 0) let_others_run();
  visits().exiting = true;
  while (visits().open > 0) let_others_run();
}

bool exiting() { return visits().exiting; }

void refuse_if_exiting() {
  if (exiting()) raise({ErrorKind::aborted, "this process has left the job"});
}

bool interrupted() {
  const nb::gil_scoped_acquire acquire;
  if (visits().lone_waits_end && visits().lone_waiters.contains(std::this_thread::get_id()))
    return true;
  return PyErr_Occurred() != nullptr || PyErr_CheckSignals() != 0;
}

nb::object exception_for(const Error& error) {
  const nb::object type = nb::module_::import_("standfast._errors").attr(class_of(error.kind()));
  // A message may quote a label or a cause that was cut short in the middle of a character.
  const nb::object message =
      nb::bytes(error.message().data(), error.message().size()).attr("decode")("utf-8", "replace");
  nb::object exception = type.attr("__new__")(type, message);
  exception.attr("ranks") = error.ranks();
  return exception;
}

void raise(const Error& error) {
  const nb::object exception = exception_for(error);
  PyErr_SetObject(exception.type().ptr(), exception.ptr());
  throw nb::python_error();
}

Error error_of(nb::handle exception) {
  const auto name = nb::cast<std::string>(exception.type().attr("__name__"));
  auto kind = ErrorKind::peer_failed;
  while (kind != ErrorKind::system && name != class_of(kind)) {
    kind = static_cast<ErrorKind>(static_cast<int>(kind) + 1);
  }
  const nb::bytes text(nb::str(exception).attr("encode")("utf-8", "replace"));
  return {kind, {text.c_str(), text.size()}, nb::cast<std::vector<int>>(exception.attr("ranks"))};
}

}  // namespace standfast::python
