#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "recovery/budget.hpp"
#include "recovery/counsel.hpp"
#include "recovery/situation.hpp"

namespace standfast::recovery {

/// Chooses the strategy for a broken view, by the built-in policy or through an orchestrator, and
/// replaces or drops the ranks that it calls for.
class Arbiter {
 public:
  explicit Arbiter(Situation& job)
      : job_(job), budget_(job.policy.max_restarts), counsel_(job.policy.orchestrator_timeout) {}

  Counsel& counsel() { return counsel_; }
  /// Counts a fault that costs no process.
  void charge(Rank rank, const membership::Fault& fault);
  /// The job has got past the place where it was failing.
  void forgive() { budget_.forgive(); }
  /// Leaves only dump and exit, or with `fatal` only exit. False if that is nothing new.
  bool despair(const std::string& reason, bool fatal = false);

  /// Nothing while it waits for the orchestrator, or if it has ended the loop. Never `exit`.
  std::optional<Strategy> choose();
  /// Why the job is dumped.
  [[nodiscard]] std::string reason() const;
  /// Whether running it again would be any use.
  [[nodiscard]] bool resumable() const { return !exhausted_; }

  SF_FIELDS(budget_, counsel_, hopeless_, fatal_, exhausted_, advised_)

 private:
  void take_stock();
  [[nodiscard]] bool leaving() const;
  [[nodiscard]] std::set<Rank> shaky() const;
  [[nodiscard]] std::vector<Strategy> possible() const;
  [[nodiscard]] Choice built_in() const;
  void follow(const Choice& choice);

  Situation& job_;
  Budget budget_;
  Counsel counsel_;
  std::optional<std::string> hopeless_;
  bool fatal_ = false;
  bool exhausted_ = false;  ///< The budget is.
  bool advised_ = false;    ///< The last choice was an orchestrator's.
};

}  // namespace standfast::recovery
