#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "engine/exchange.hpp"
#include "engine/machine.hpp"
#include "engine/operation.hpp"
#include "engine/pipeline.hpp"
#include "engine/triggers.hpp"
#include "wire/messages.hpp"

namespace standfast::engine {

/// Runs a rank's collectives in one group, in order, and owns their outcomes.
///
/// An operation begins only when the one before is complete, and completes only when all ranks have
/// begun it. So no rank is ever more than one operation ahead of another.
class Engine final : public Machine {
 public:
  Engine(Scope scope, Settings settings)
      : scope_(std::move(scope)),
        logged_name_(wire::FlightLog::shorten(scope_.name)),
        exchange_(board_, scope_),
        pipeline_(board_, scope_.place, std::move(settings)) {}

  /// Starts it, or starts it again after a verdict.
  void install(GroupId group, transport::Board board);
  /// The same with other `members`, of which this rank is one.
  void install(GroupId group, transport::Board board, std::vector<Rank> members);

  void submit(Operation& operation);

  [[nodiscard]] bool busy() const override { return first_ != nullptr; }
  bool poll() override;
  void ring() override;
  [[nodiscard]] std::shared_ptr<os::Doorbell> doorbell() const override;
  [[nodiscard]] transport::Mirror* mirror() const override { return board_.mirror(); }
  [[nodiscard]] bool awaits_only_other_cores(unsigned core) const override {
    return phase_ == Phase::meeting && exchange_.awaits_only_other_cores(first_->sequence, core);
  }
  void check_deadlines(Instant now) override;
  /// The operation cannot just be dropped: it gets its outcome from the verdict, like any other.
  void interrupt(Task& /*task*/) override {
    if (!stopped()) abort("was interrupted");
  }

  /// Stops, so that nothing that is called later can succeed, and asks the controller to break the
  /// group. `deed` completes this rank's name.
  void abort(std::string deed);

  /// Tells the controller whether it has begun the collective.
  void answer(const wire::Muster& muster) const;
  void hear(const wire::Absentees& absentees);

  /// Completes nothing more until the verdict, and says how far it got.
  wire::Progress stop();
  void settle(const wire::Verdict& verdict);
  /// Stops for good, and fails what is pending or comes later.
  wire::Progress close(const wire::Failure& cause);

  /// Shows each operation with its outcome, before its owner learns of it.
  void witness(std::function<void(const Operation&)> observer) { witness_ = std::move(observer); }

  [[nodiscard]] const Scope& scope() const { return scope_; }
  [[nodiscard]] GroupId group() const { return group_; }
  /// Whether no further operation can succeed.
  [[nodiscard]] bool stopped() const { return stopped_ || cause_; }

 private:
  /// Where the first operation stands.
  enum class Phase : std::uint8_t {
    queued,
    meeting,
    moving,
    confirming,  ///< Through the relay. Without one, that is a part of moving.
  };
  /// What the controller has been asked about who holds up a relay.
  enum class Search : std::uint8_t { none, asked, answered, fruitless };
  /// What a rank that is one behind would need of the last completed operation.
  enum class Owed : std::uint8_t { nothing, output, kept_output, disagreement };

  bool pull_triggers();
  bool meet(Operation& operation);
  bool move(Operation& operation);
  [[nodiscard]] bool keeps_output(const Operation& operation) const;
  bool begin_confirming();
  bool confirm();
  void complete(Status status, Owed owed);
  void fail_all(const wire::Failure& cause);
  std::vector<Rank> find_absent();
  bool report_late(wire::Late::Need need, Duration waited);
  [[nodiscard]] std::string name(const Operation& operation) const;
  [[nodiscard]] bool holds_first() const {
    return phase_ >= Phase::moving && (exchange_.carries(*first_) || pipeline_.holds_output());
  }

  Scope scope_;
  wire::FlightLog::Name logged_name_;
  GroupId group_{};
  transport::Board board_;
  Exchange exchange_;
  Pipeline pipeline_;
  Triggers triggers_;  ///< Those that it holds keep their places in the queue.

  Operation* first_ = nullptr;
  Operation* last_ = nullptr;
  Phase phase_ = Phase::queued;
  Rank blocker_{};
  Sequence submitted_{};
  Sequence completed_{};
  Sequence warned_of_{};
  Owed owed_ = Owed::nothing;
  Bytes kept_output_;

  Search search_ = Search::none;  ///< For the first operation.
  std::vector<Rank> absentees_;   ///< Its answer.
  bool complained_ = false;
  bool closed_ = false;
  std::optional<wire::Progress> stopped_;
  std::optional<wire::Failure> cause_ =
      wire::Failure{ErrorKind::aborted, "this replacement has not been repaired yet", {}};
  std::function<void(const Operation&)> witness_;
};

}  // namespace standfast::engine
