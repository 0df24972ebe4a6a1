// Operations that outlive the call that made them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "standfast/call.hpp"
#include "standfast/error.hpp"
#include "standfast/export.hpp"

namespace standfast {

namespace rank {
class Membership;
struct KeptCall;
}  // namespace rank
namespace engine {
struct Task;
struct Ties;
}  // namespace engine

/// Says what a receive or a probe has matched.
struct Envelope {
  int source = 0;  ///< Its rank in the group.
  std::uint64_t tag = 0;
  std::size_t bytes = 0;

  bool operator==(const Envelope&) const = default;
};

/// An operation in flight. It progresses while the caller computes. Its buffers
/// belong to the library until it is done, so the destructor waits for that.
class STANDFAST_API [[nodiscard]] Work {
 public:
  Work(Work&& other) noexcept;
  Work& operator=(Work&& other) noexcept;
  Work(const Work&) = delete;
  Work& operator=(const Work&) = delete;
  ~Work();

  /// Whether `wait` would return at once. For polling: it does a little of the work itself.
  [[nodiscard]] bool test() const;
  /// The same, with no work done.
  [[nodiscard]] bool done() const;
  /// The outcome. Any thread may ask, any number of times.
  Status wait() const;
  /// Waits no longer than `patience`, and returns `test()`. Giving up has no effect on the work.
  [[nodiscard]] bool wait_for(Seconds patience) const;

  /// Waits for a receive, and says what came.
  Result<Envelope> envelope() const;
  /// Withdraws a message that nothing has matched yet, or an access that has not begun, and needs
  /// no peer for that. If it returns true, the work has failed with `aborted`. A collective cannot
  /// be cancelled.
  bool cancel() const;  // NOLINT(modernize-use-nodiscard)

 private:
  friend class rank::Membership;
  friend class Wakeup;
  Work(std::shared_ptr<rank::Membership> group, std::unique_ptr<engine::Task> task);
  explicit Work(Status failure);

  std::shared_ptr<rank::Membership> group_;
  std::unique_ptr<engine::Task> task_;
  Status failure_;  ///< Of a work that has no task.
};

/// A collective that is set up once and run many times, on the same buffers. Each run is a
/// collective like any other, and is checked like one.
class STANDFAST_API [[nodiscard]] Persistent {
 public:
  Status run() const;
  Work start() const;

 private:
  friend class Group;
  Persistent(std::shared_ptr<rank::Membership> group, std::shared_ptr<const engine::Ties> ties,
             const Call& call);

  std::shared_ptr<rank::Membership> group_;
  std::shared_ptr<const engine::Ties> ties_;
  std::shared_ptr<const rank::KeptCall> call_;
};

}  // namespace standfast
