// A window as Python uses it. All of it needs the GIL.
#pragma once

#include <nanobind/nanobind.h>

#include <memory>

#include "group.hpp"
#include "standfast/window.hpp"

namespace standfast::python {

/// What the copies of a window share. It lets the array go only after withdrawing it.
class Exposed {
 public:
  Exposed(SharedGroup group, nb::handle array, Cargo::Shared memory, Window window);
  Exposed(const Exposed&) = delete;
  Exposed& operator=(const Exposed&) = delete;
  Exposed(Exposed&&) = delete;
  Exposed& operator=(Exposed&&) = delete;
  ~Exposed();

  /// Whether the array is an open window's, or shares memory with one.
  static bool covers(nb::handle array);

  void close(nb::handle label, nb::handle timeout);
  void withdraw();

  /// None once it is closed.
  [[nodiscard]] nb::object array() const { return array_; }
  [[nodiscard]] const Element& element() const { return element_; }
  /// Whether its bytes have no dtype, as in a bytearray, so puts and gets may be of any type.
  [[nodiscard]] bool untyped() const { return untyped_; }

 private:
  SharedGroup
      group_;  ///< It outlives `window_`, so that leaving the group happens without the GIL.
  nb::object array_;
  Cargo::Shared memory_;
  Window window_;
  Element element_;
  bool untyped_;
  bool closing_ = false;
};

struct PythonWindow {
  std::shared_ptr<Exposed> exposed;
  SharedGroup context;  ///< As in Exposed, it outlives `window`.
  Window window;
  Ties ties;
};

void bind_accesses(nb::class_<PythonWindow>& window);
/// Binds the above as well.
void bind_window(nb::module_& module, nb::class_<PythonGroup, Issuer>& group);

}  // namespace standfast::python
