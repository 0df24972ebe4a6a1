#include "state.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "interpreter.hpp"

namespace standfast::python {
namespace {

Bytes copy_of(nb::handle object) {
  const auto bytes = nb::cast<nb::bytes>(object);
  const std::span view(static_cast<const std::byte*>(bytes.data()), bytes.size());
  return {view.begin(), view.end()};
}

nb::bytes bytes_of(std::span<const std::byte> view) { return nb::bytes(view.data(), view.size()); }

DataType type_named(std::string_view name) {
  for (std::uint8_t number = 0; is_known(DataType{number}); ++number) {
    if (name_of(DataType{number}) == name) return DataType{number};
  }
  return DataType::byte;
}

/// The Python side keeps the memory alive until `release`.
std::vector<standfast::Array> arrays_of(nb::handle listed) {
  std::vector<standfast::Array> arrays;
  for (const nb::handle each : listed) {
    Py_buffer buffer{};
    if (PyObject_GetBuffer(nb::object(each[3]).ptr(), &buffer, PyBUF_SIMPLE) != 0) {
      throw nb::python_error();
    }
    const std::span bytes(static_cast<std::byte*>(buffer.buf),
                          static_cast<std::size_t>(buffer.len));
    PyBuffer_Release(&buffer);
    const DataType type = type_named(nb::cast<std::string>(each[1]));
    auto shape = nb::cast<std::vector<std::uint64_t>>(each[2]);
    if (type == DataType::byte) shape = {bytes.size()};
    arrays.push_back({nb::cast<std::string>(each[0]), type, std::move(shape), bytes});
  }
  return arrays;
}

Status status_of(nb::handle returned) {
  if (PyExceptionInstance_Check(returned.ptr()) == 0) return {};
  return error_of(returned);
}

/// It borrows the callback, so that it can be copied without the GIL.
template <typename... Arguments>
void take(std::function<Status(Arguments...)>& phase, const nb::dict& phases, const char* name) {
  if (!phases.contains(name)) return;
  phase = [callback = nb::handle(nb::object(phases[name]).ptr())](Arguments... arguments) {
    const nb::gil_scoped_acquire acquire;
    throw_if_interrupted();
    return status_of(callback(arguments...));
  };
}

}  // namespace

Bytes PythonState::save_own() {
  const nb::gil_scoped_acquire acquire;
  return copy_of(method("save_own")());
}

Status PythonState::load_own(std::span<const std::byte> saved) {
  const nb::gil_scoped_acquire acquire;
  return status_of(method("load_own")(bytes_of(saved)));
}

std::vector<Replicas> PythonState::sets() {
  const nb::gil_scoped_acquire acquire;
  std::vector<Replicas> sets;
  const nb::object listed = method("sets")();
  for (const nb::handle each : listed) {
    sets.push_back({nb::cast<std::string>(each[0]), nb::cast<int>(each[1]), nb::cast<int>(each[2]),
                    nb::cast<std::vector<std::vector<int>>>(each[3])});
  }
  return sets;
}

Replica PythonState::lend(std::size_t set) {
  const nb::gil_scoped_acquire acquire;
  const nb::object lent = method("lend")(set);
  return {copy_of(lent[0]), arrays_of(lent[1])};
}

Result<std::vector<standfast::Array>> PythonState::make_room(
    std::size_t set, std::span<const std::byte> description) {
  const nb::gil_scoped_acquire acquire;
  const nb::object rooms = method("make_room")(set, bytes_of(description));
  if (const Status status = status_of(rooms); !status.ok()) return status.error();
  return arrays_of(rooms);
}

Status PythonState::adopt(std::size_t set) {
  const nb::gil_scoped_acquire acquire;
  return status_of(method("adopt")(set));
}

void PythonState::release() {
  // A destructor may call this, while a Ctrl-C is pending or on its way out.
  const nb::gil_scoped_acquire acquire;
  const nb::error_scope pending;
  const nb::object done = nb::steal(PyObject_CallMethod(state_.ptr(), "release", nullptr));
  if (!done.is_valid()) PyErr_WriteUnraisable(state_.ptr());
}

std::vector<std::pair<std::string, Bytes>> PythonState::pieces() {
  const nb::gil_scoped_acquire acquire;
  std::vector<std::pair<std::string, Bytes>> pieces;
  const nb::object listed = method("pieces")();
  for (const nb::handle each : listed)
    pieces.emplace_back(nb::cast<std::string>(each[0]), copy_of(each[1]));
  return pieces;
}

Phases PythonState::phases() const {
  Phases phases;
  take(phases.stop, phases_, "stop");
  take(phases.send, phases_, "send");
  take(phases.receive, phases_, "receive");
  take(phases.load, phases_, "load");
  take(phases.rollback, phases_, "rollback");
  if (!phases_.contains("clean")) return phases;
  phases.clean = [this]() -> Result<bool> {
    const nb::gil_scoped_acquire acquire;
    throw_if_interrupted();
    const nb::object hit = phases_["clean"]();
    if (const Status status = status_of(hit); !status.ok()) return status.error();
    return static_cast<bool>(nb::bool_(hit));
  };
  return phases;
}

nb::object PythonState::method(const char* name) const {
  throw_if_interrupted();
  return state_.attr(name);
}

}  // namespace standfast::python
