#pragma once

#include <functional>
#include <future>
#include <string_view>
#include <variant>

#include "engine/operation.hpp"
#include "wire/messages.hpp"

namespace standfast::state {

using Order = std::variant<wire::Command, wire::Repair>;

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
  /// Waits for the collectives that are pending in other groups, and until writes have landed.
  virtual void flush() = 0;
  [[nodiscard]] virtual bool has_windows() { return false; }
  /// Whether the world has been stopped, so that none of its collectives can succeed any more.
  [[nodiscard]] virtual bool broken() = 0;

  virtual void tell_controller(const wire::FromRank& message) = 0;
  /// For an Alarm or a Setback, from any thread: waits for Noted. The world is broken by then,
  /// unless the loop is over.
  virtual Status alert_controller(const wire::FromRank& message) = 0;
  /// Whether a Hold has come since the last call.
  virtual bool asked_to_hold() = 0;
  /// Waits for a Command, or until the next view is installed with its groups, or for a Refusal.
  virtual Result<Order> await_order() = 0;

  /// Ends the recording or replaying of set-up collectives, and puts a new record in the vault.
  virtual Status end_setup() = 0;
  /// The work may call nothing of this context's but `reach` and `warn`.
  virtual std::future<Status> in_background(std::function<Status()> work) = 0;

  /// Passes a place where a fault can be injected, and returns the harm that the rank is to do
  /// itself there.
  virtual wire::Harm reach(wire::Point point, Step step) = 0;
  /// For those who watch. An interlude counts as the step that follows it.
  virtual void step_began(Step /*step*/) {}
  virtual void step_ended(bool /*committed*/) {}
  virtual void warn(std::string_view text) = 0;
};

}  // namespace standfast::state
