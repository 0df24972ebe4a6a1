#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <optional>

#include "engine/engine.hpp"
#include "sim/fiber.hpp"
#include "state/context.hpp"
#include "state/stepper.hpp"

namespace standfast::sim {

class Process;
using Program = std::function<void(Process&)>;

/// A process's end of one group.
struct End {
  End(engine::Scope of_scope, engine::Settings settings)
      : engine(std::move(of_scope), std::move(settings)), scope(engine.scope()) {}

  engine::Engine engine;
  const engine::Scope& scope;
  bool stirred = false;  ///< Something has changed since a poll last found nothing.
};

/// A simulated rank: the production engine and loop, with queues for its socket and a fiber for the
/// user's thread.
class Process final : public state::Context {
 public:
  struct Order {
    Bytes message;
    std::optional<transport::Board> board;
  };

  /// A replacement has no `board`.
  Process(engine::Place place, Duration timeout, std::size_t chunk_bytes, os::Fd vault,
          std::optional<transport::Board> board, const Program& program, const Instant& now);

  // For the program:

  /// As the job began. The world's scope has the present one.
  [[nodiscard]] engine::Place place() const { return place_; }
  [[nodiscard]] int rank() const { return number(place_.rank); }
  [[nodiscard]] bool replacement() const { return replacement_; }
  End& world() { return ends.front(); }
  End& attach(std::uint64_t key, std::vector<Rank> members, bool survivors_only = false);
  Status run(const Call& call) { return run(world(), call); }
  Status run(End& group, const Call& call);
  static void start(End& group, engine::Operation& operation);
  Status wait(engine::Operation& operation);
  state::Stepper protect(State& state, Protection protection = {}) {
    return {*this,
            vault_,
            state,
            std::move(protection),
            {place_.rank, place_.size, replacement_, routine, 1}};
  }
  /// Lets anything else happen first, and at least `time` pass.
  void pause(Duration time = {});
  /// Makes its leaving a fault of its own.
  void fail(std::string failure) { failure_ = std::move(failure); }
  [[nodiscard]] int warnings() const { return warnings_; }

  Status run(engine::Operation& operation) override;
  void flush() override {}
  bool broken() override { return world().engine.stopped(); }
  void tell_controller(const wire::FromRank& message) override;
  Status alert_controller(const wire::FromRank& message) override;
  bool asked_to_hold() override { return std::exchange(hold_, false); }
  Result<state::Order> await_order() override;
  Status end_setup() override { return {}; }
  /// Does the work at once.
  std::future<Status> in_background(std::function<Status()> work) override;
  wire::Harm reach(wire::Point point, Step step) override;
  void warn(std::string_view /*text*/) override { ++warnings_; }

  // For the job:

  [[nodiscard]] bool can_resume() const { return !finished() && (!awaited_ || awaited_()); }
  void resume() { fiber_.resume(); }
  [[nodiscard]] bool finished() const { return fiber_.finished(); }
  void stir();
  void take_order();
  void call_back();

  std::deque<Order> orders;  ///< From the controller.
  std::deque<Bytes> sent;    ///< To it.
  std::deque<std::shared_ptr<engine::Callback>> callbacks;
  wire::FlightLog log{};
  std::list<End> ends;
  wire::Routine routine;
  /// Called at each place where a fault can be injected. May be empty.
  std::function<wire::Harm(wire::Point, Step)> trap;
  bool deposits = false;  ///< It has its agent copy its vault to a buddy.
  bool outcast = false;   ///< The job has gone on without it, which its host may not know.

 private:
  End& add(std::vector<Rank> members, std::string name);
  engine::Engine* engine_of(GroupId group);
  void await(std::function<bool()> condition);
  state::Vault::Courier courier();
  Status await_reply(int& replies);
  void leave();

  engine::Place place_;
  Duration timeout_;
  std::size_t chunk_bytes_;
  bool replacement_;
  const Instant& now_;
  state::Vault vault_;
  std::function<bool()> awaited_;
  std::deque<Result<state::Order>> mailbox_;
  std::string failure_;
  int warnings_ = 0;
  int deposited_ = 0;  ///< Replies that nobody has waited for yet.
  int noted_ = 0;
  bool hold_ = false;
  Fiber fiber_;  ///< Last: its stack refers to the rest.
};

}  // namespace standfast::sim
