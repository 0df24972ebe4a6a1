#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "engine/exchange.hpp"
#include "engine/operation.hpp"
#include "engine/pipeline.hpp"
#include "wire/messages.hpp"

namespace standfast::engine {

struct Settings {
  Place place;
  Duration timeout = kForever;  ///< For operations that bring none.
  std::size_t chunk_bytes = 0;  ///< 0: by the operation's size.
};

/// Runs a rank's collectives in order, and owns their outcomes. It never waits, and is handed its
/// board and the time. Its owner lets one thread in at a time.
///
/// An operation begins only when the one before is complete, and completes only when all ranks have
/// begun it. So no rank is ever more than one operation ahead of another.
class Engine {
 public:
  explicit Engine(Settings settings)
      : settings_(settings),
        exchange_(board_, settings.place),
        pipeline_(board_, settings.place, settings.chunk_bytes) {}
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  Engine(Engine&&) = delete;
  Engine& operator=(Engine&&) = delete;
  ~Engine() = default;

  /// Starts a view. The one before, if any, has had its verdict.
  void install(ViewId view, transport::Board board);

  void submit(Operation& operation);

  /// Does a bounded amount of work. False if nothing could be done.
  bool poll();

  /// After a poll that did nothing: evidence for the controller if a deadline has passed. Given
  /// once in a view.
  std::optional<wire::Complaint> check_deadlines(Instant now);
  /// Evidence that this rank will not go on.
  std::optional<wire::Complaint> interrupt();

  /// Completes nothing more until the verdict, and says how far it got.
  wire::Progress stop();
  void settle(const wire::Verdict& verdict);
  /// Stops for good, and fails what is pending or comes later.
  wire::Progress close(const wire::Failure& cause);

  /// Shows each operation with its outcome, before its owner learns of it.
  void witness(std::function<void(const Operation&)> observer) { witness_ = std::move(observer); }

  [[nodiscard]] ViewId view() const { return view_; }
  [[nodiscard]] const transport::Board& board() const { return board_; }
  [[nodiscard]] bool busy() const { return first_ != nullptr; }
  [[nodiscard]] bool broken() const { return cause_.has_value(); }
  /// After a poll that did nothing: whose news it waits for. This rank's, if only a verdict helps.
  [[nodiscard]] Rank blocker() const { return stopped_ ? settings_.place.rank : blocker_; }

 private:
  /// Where the first operation stands.
  enum class Phase : std::uint8_t { queued, meeting, moving };
  /// What a rank that is one behind would need of the last completed operation.
  enum class Owed : std::uint8_t { nothing, output, disagreement };

  bool meet(Operation& operation);
  bool move(Operation& operation);
  void complete(Status status, Owed owed);
  void finish(Operation& operation, Status status);
  void fail_all(const wire::Failure& cause);
  [[nodiscard]] bool holds_first() const {
    return phase_ == Phase::moving && (pipeline_.holds_output() || exchange_.carries(*first_));
  }

  Settings settings_;
  ViewId view_{};
  transport::Board board_;
  Exchange exchange_;
  Pipeline pipeline_;

  Operation* first_ = nullptr;
  Operation* last_ = nullptr;
  Phase phase_ = Phase::queued;
  Rank blocker_{};
  Sequence submitted_{};
  Sequence completed_{};
  Owed owed_ = Owed::nothing;

  bool complained_ = false;
  bool closed_ = false;
  std::optional<wire::Progress> stopped_;
  std::optional<wire::Failure> cause_ =
      wire::Failure{ErrorKind::aborted, "this replacement has not been repaired yet", {}};
  std::function<void(const Operation&)> witness_;
};

}  // namespace standfast::engine
