#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/limits.hpp"
#include "membership/view.hpp"

namespace standfast::recovery {

/// Decides when replacing ranks is no use, so that a bug in a script never loops.
class Budget {
 public:
  explicit Budget(std::optional<int> max_restarts) : max_restarts_(max_restarts) {}

  /// Counts a fault. If it is one too many, says why.
  std::optional<std::string> spend(Rank rank, const membership::Fault& fault) {
    Strikes& strikes = strikes_[rank];
    if (fault.loss != membership::Loss::killed && ++strikes.own >= limits::kOwnFaults) {
      return "it failed " + std::to_string(strikes.own) + " times in a row";
    }
    if (++strikes.any >= limits::kAnyFaults) {
      return "it was lost " + std::to_string(strikes.any) + " times in a row";
    }
    if (fault.counts && max_restarts_ && ++restarts_ > *max_restarts_) {
      return "--max-restarts is " + std::to_string(*max_restarts_);
    }
    return std::nullopt;
  }

  /// The job has got past the place where it was failing.
  void forgive() { strikes_.clear(); }

  SF_FIELDS(max_restarts_, restarts_, strikes_)

 private:
  struct Strikes {
    int own = 0;
    int any = 0;
    SF_FIELDS(own, any)
  };

  std::optional<int> max_restarts_;
  int restarts_ = 0;
  std::map<Rank, Strikes> strikes_;
};

}  // namespace standfast::recovery
