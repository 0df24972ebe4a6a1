// A Python script's state and phase callbacks, as the protected loop takes them.
#pragma once

#include <nanobind/nanobind.h>

#include <cstddef>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "standfast/recovery.hpp"
#include "standfast/state.hpp"

namespace standfast::python {

namespace nb = nanobind;

/// The loop may call it without the GIL. A `standfast.Error` that Python returns is the call's
/// error, and the loop lets an exception pass.
class PythonState final : public State {
 public:
  /// `phases` has the callbacks by their names.
  PythonState(nb::object state, nb::dict phases)
      : state_(std::move(state)), phases_(std::move(phases)) {}

  Bytes save_own() override;
  Status load_own(std::span<const std::byte> saved) override;
  std::vector<Replicas> sets() override;
  Replica lend(std::size_t set) override;
  Result<std::vector<standfast::Array>> make_room(std::size_t set,
                                                  std::span<const std::byte> description) override;
  Status adopt(std::size_t set) override;
  void release() override;
  std::vector<std::pair<std::string, Bytes>> pieces() override;

  /// They are valid as long as this is.
  [[nodiscard]] Phases phases() const;

 private:
  [[nodiscard]] nb::object method(const char* name) const;

  nb::object state_;
  nb::dict phases_;
};

}  // namespace standfast::python
