#pragma once

#include <optional>
#include <string>

#include "recovery/arbiter.hpp"

namespace standfast::recovery {

/// Takes a broken view through its phases: choose a strategy, stop all, clean all, and then install
/// the next view, or dump the job. Each phase ends when all have answered.
class Procedure {
 public:
  Procedure(Situation& job, Arbiter& arbiter) : job_(job), arbiter_(arbiter) {}

  /// Something new is known, so it begins again.
  void restart();
  /// From a rank, or from whoever has its vault.
  void hear(Rank rank, const wire::Done& done);
  /// Whether the present phase is for the rank's host, and not for its process.
  [[nodiscard]] bool asks_vault(Rank rank) const;
  /// Takes that host's answer to be a failure.
  void give_up_on(Rank rank, const std::string& failure);
  /// While the loop is open, and all groups have their verdict.
  void advance();

  SF_FIELDS(strategy_, command_, dump_failure_)

 private:
  bool next_phase();
  void ask_survivors(wire::Task task);
  void survey();
  void dump();
  void conclude();
  void install();

  Situation& job_;
  Arbiter& arbiter_;
  std::optional<Strategy> strategy_;
  std::optional<wire::Command> command_;  ///< Of the present phase.
  std::string dump_failure_;
};

}  // namespace standfast::recovery
