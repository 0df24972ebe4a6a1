#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "state/upkeep.hpp"

namespace standfast::state {

/// A rank at a step boundary, under the controller's orders: the phases of a repair, a hold, or a
/// dump. It belongs to the loop's thread.
class Mender {
 public:
  Mender(Course& course, Upkeep& upkeep, Phases phases, const wire::Routine& routine)
      : course_(course), upkeep_(upkeep), phases_(std::move(phases)), routine_(routine) {}

  /// Returns once the loop can go on, or cannot. A rank that is `stranded` never can.
  Status serve(bool stranded = false);
  /// Tells the controller of the commits that show a repair to have worked.
  void note_commit();

 private:
  Result<std::optional<wire::Repair>> await_repair();
  wire::Done obey(const wire::Command& command);
  Status perform(const wire::Command& command);
  Status clean();
  Status dump(const wire::Command& command);

  Status resume(const wire::Repair& repair);
  Result<std::optional<Own>> from_memory(const wire::Repair& repair);
  Status follow_interludes(std::optional<Own>& own);
  Result<std::optional<Own>> from_snapshot(wire::Stamp stamp);
  Result<std::optional<Own>> from_checkpoint(const wire::Recall& recall);
  const Own& go_back_to(const Own& own);
  Status roll_back(const wire::Repair& repair, const std::optional<Own>& own);
  Status insist(const Status& outcome, std::string_view deed);

  Course& course_;
  Upkeep& upkeep_;
  Phases phases_;
  const wire::Routine& routine_;

  std::map<wire::Task, Status> performed_;  ///< At this boundary.
  bool resumed_ = false;                    ///< No step has been committed since a repair.
  std::optional<Step> frontier_;            ///< Of the last repair, until a step is past it.
};

}  // namespace standfast::state
