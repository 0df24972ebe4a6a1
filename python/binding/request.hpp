// A collective call made from Python objects.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>
#include <string>
#include <string_view>

#include "array.hpp"
#include "standfast/call.hpp"
#include "standfast/error.hpp"

namespace standfast::python {

/// Arguments as the caller gave them, of any type. Those that `kind` does not use are ignored.
struct Arguments {
  Collective kind = Collective::barrier;
  nb::handle array{};
  nb::handle out{};
  nb::handle op{};
  nb::handle root{};
  nb::handle label{};
  nb::handle timeout{};
  Replay replay = Replay::restore;
  std::string_view refusal{};  ///< From a caller that has found a fault in its own arguments.
};

/// A Call and all that it points to. A bad argument becomes the call's refusal, so that this rank
/// still takes part. All of it needs the GIL.
class Request {
 public:
  /// With `hold_faults`, a lost or late rank spoils the output in place of failing the call.
  Request(const Arguments& arguments, bool hold_faults);

  [[nodiscard]] const Call& call() const { return call_; }

  /// Delivers the output and lets the arrays go. Returns the status that the caller is to see.
  Status finish(const Status& outcome);

 private:
  void parse(const Arguments& arguments);

  bool hold_faults_;
  std::optional<Array> input_;
  std::optional<Array> output_;
  std::string label_;
  std::string refusal_;
  Call call_;
};

}  // namespace standfast::python
