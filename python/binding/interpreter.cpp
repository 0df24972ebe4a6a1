#include "interpreter.hpp"

#include <nanobind/stl/vector.h>

#include <chrono>
#include <thread>

namespace standfast::python {
namespace {

/// Guarded by the GIL.
struct Unlocking {
  int threads = 0;
  bool stopped = false;
};

Unlocking& unlocking() {
  static Unlocking state;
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

Unlocked::Unlocked() {
  if (unlocking().stopped) return;
  ++unlocking().threads;
  saved_ = PyEval_SaveThread();
}

Unlocked::~Unlocked() {
  if (saved_ == nullptr) return;
  PyEval_RestoreThread(saved_);
  --unlocking().threads;
}

void stop_unlocking() {
  unlocking().stopped = true;
  while (unlocking().threads > 0) {
    const nb::gil_scoped_release release;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

bool interrupted() {
  const nb::gil_scoped_acquire acquire;
  return PyErr_Occurred() != nullptr || PyErr_CheckSignals() != 0;
}

void raise(const Error& error) {
  const nb::object type = nb::module_::import_("standfast._errors").attr(class_of(error.kind()));
  // A message may quote a label or a cause that was cut short in the middle of a character.
  const nb::object message =
      nb::bytes(error.message().data(), error.message().size()).attr("decode")("utf-8", "replace");
  PyErr_SetObject(type.ptr(), type(message, error.ranks()).ptr());
  throw nb::python_error();
}

}  // namespace standfast::python
