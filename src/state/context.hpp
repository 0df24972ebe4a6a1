#pragma once

#include <string_view>

#include "engine/operation.hpp"
#include "wire/messages.hpp"

namespace standfast::state {

/// What the protected loop needs from the rank around it, real or simulated.
class Context {
 public:
  Context() = default;
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  Context(Context&&) = delete;
  Context& operator=(Context&&) = delete;
  virtual ~Context() = default;

  /// Waits for the operation's outcome.
  virtual Status run(engine::Operation& operation) = 0;
  /// Waits for the collectives that are pending in other groups.
  virtual void flush() = 0;
  /// Whether the world has been stopped, so that none of its collectives can succeed any more.
  [[nodiscard]] virtual bool broken() = 0;

  virtual void tell_controller(const wire::FromRank& message) = 0;
  /// Waits until the next view is installed, with its groups, or the controller refuses one.
  virtual Result<wire::Repair> await_repair() = 0;

  /// Ends the recording or replaying of set-up collectives, and puts a new record in the vault.
  virtual Status end_setup() = 0;

  /// Passes a place where a fault can be injected.
  virtual void reach(wire::Point point, Step step) = 0;
  virtual void warn(std::string_view text) = 0;
};

}  // namespace standfast::state
