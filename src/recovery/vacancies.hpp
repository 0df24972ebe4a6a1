#pragma once

#include <optional>
#include <span>
#include <vector>

#include "recovery/controller.hpp"
#include "recovery/placement.hpp"

namespace standfast::recovery {

/// Tells the controller of ranks that wait for a host, and of hosts that could take absent ones.
class Vacancies {
 public:
  /// There may be room that there was not.
  void note_room() { roomier_ = true; }

  /// What the controller is to hear next, until there is nothing.
  std::optional<Event> review(Instant now, Duration patience, const Controller& controller,
                              const Placement& placement, Orders& out);

  SF_FIELDS(told_, warned_, despaired_, roomier_)

 private:
  std::vector<Rank> told_;
  bool warned_ = false;  ///< The user has been told of those too.
  bool despaired_ = false;
  bool roomier_ = false;
};

/// The whole replicas of `ranks` that are absent and can be taken back.
std::vector<Rank> returning(std::span<const Rank> ranks, const Controller& controller,
                            const Placement& placement);

}  // namespace standfast::recovery
