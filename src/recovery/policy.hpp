#pragma once

#include <cstdint>
#include <optional>

#include "base/time.hpp"
#include "wire/fields.hpp"

namespace standfast::recovery {

struct Policy {
  Duration decision_deadline{};  ///< To answer Stop, which needs none of the user's threads.
  Duration arrival_deadline{};   ///< To reach the step boundary or the loop, and for each phase.
  std::optional<int> max_restarts;
  bool replaces = true;
  std::optional<std::uint32_t> min_ranks{};  ///< Without it, the job never shrinks.
  Duration orchestrator_timeout{};
  bool dumps = true;  ///< False if there is nobody to Execute a command.
  SF_FIELDS(decision_deadline, arrival_deadline, max_restarts, replaces, min_ranks,
            orchestrator_timeout, dumps)
};

}  // namespace standfast::recovery
