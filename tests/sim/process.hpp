#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>

#include "engine/engine.hpp"
#include "sim/fiber.hpp"
#include "state/context.hpp"
#include "state/stepper.hpp"

namespace standfast::sim {

class Process;
using Program = std::function<void(Process&)>;

/// A simulated rank: the production engine and loop, with queues for its socket and a fiber for the
/// user's thread.
class Process final : public state::Context {
 public:
  struct Order {
    Bytes message;
    std::optional<transport::Board> board;
  };

  /// A replacement has no `board`.
  Process(engine::Settings settings, os::Fd vault, std::optional<transport::Board> board,
          const Program& program, const Instant& now);

  // For the program:

  [[nodiscard]] engine::Place place() const { return place_; }
  [[nodiscard]] int rank() const { return number(place_.rank); }
  [[nodiscard]] bool replacement() const { return replacement_; }
  Status run(const Call& call);
  void start(engine::Operation& operation);
  Status wait(engine::Operation& operation);
  state::Stepper protect(State& state) { return {*this, vault_, state, place_, replacement_}; }
  /// Lets anything else happen first, and at least `time` pass.
  void pause(Duration time = {});
  /// Makes its leaving a fault of its own.
  void fail(std::string failure) { failure_ = std::move(failure); }
  [[nodiscard]] int warnings() const { return warnings_; }

  Status run(engine::Operation& operation) override;
  bool broken() override { return engine_.broken(); }
  void tell_controller(const wire::FromRank& message) override;
  Result<wire::Repair> await_repair() override;
  Status end_setup() override { return {}; }
  void reach(wire::Point /*point*/, Step /*step*/) override { pause(); }
  void warn(std::string_view /*text*/) override { ++warnings_; }

  // For the job:

  [[nodiscard]] bool can_resume() const { return !finished() && (!awaited_ || awaited_()); }
  void resume() { fiber_.resume(); }
  [[nodiscard]] bool finished() const { return fiber_.finished(); }
  [[nodiscard]] bool can_poll() const { return stirred_ && engine_.busy(); }
  void poll() { stirred_ = engine_.poll(); }
  void stir() { stirred_ = true; }
  void take_order();
  void check_deadlines();

  std::deque<Order> orders;  ///< From the controller.
  std::deque<Bytes> sent;    ///< To it.

 private:
  void await(std::function<bool()> condition);

  engine::Place place_;
  bool replacement_;
  const Instant& now_;
  engine::Engine engine_;
  state::Vault vault_;
  bool stirred_ = false;
  std::function<bool()> awaited_;
  std::optional<Result<wire::Repair>> repair_;
  std::string failure_;
  int warnings_ = 0;
  Fiber fiber_;  ///< Last: its stack refers to the rest.
};

}  // namespace standfast::sim
