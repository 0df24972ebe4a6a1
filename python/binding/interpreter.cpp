#include "interpreter.hpp"

#include <nanobind/stl/vector.h>

#include <chrono>
#include <thread>

namespace standfast::python {
namespace {

/// Guarded by the GIL.
struct Visits {
  int open = 0;
  bool exiting = false;
};

Visits& visits() {
  static Visits state;
  return state;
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

void begin_exit() {
  visits().exiting = true;
  while (visits().open > 0) {
    const nb::gil_scoped_release release;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

bool exiting() { return visits().exiting; }

bool interrupted() {
  const nb::gil_scoped_acquire acquire;
  return PyErr_Occurred() != nullptr || PyErr_CheckSignals() != 0;
}

void raise(const Error& error) {
  const nb::object type = nb::module_::import_("standfast._errors").attr(class_of(error.kind()));
  // A message may quote a label or a cause that was cut short in the middle of a character.
  const nb::object message =
      nb::bytes(error.message().data(), error.message().size()).attr("decode")("utf-8", "replace");
  const nb::object exception = type.attr("__new__")(type, message);
  exception.attr("ranks") = error.ranks();
  PyErr_SetObject(type.ptr(), exception.ptr());
  throw nb::python_error();
}

}  // namespace standfast::python
