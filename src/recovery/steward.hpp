#pragma once

#include <optional>
#include <string>

#include "recovery/situation.hpp"

namespace standfast::recovery {

/// Carries out wishes: it has the ranks hold at one boundary while the world is whole, and then
/// lets them go on, or stops the world for a repair that was planned.
class Steward {
 public:
  explicit Steward(Situation& job) : job_(job) {}

  void hear(const Wished& wished);
  /// The answer to `park`.
  void hear(Rank rank, const wire::Done& done);
  /// While the loop is open and the world runs.
  void attend();
  /// The world has stopped, so a hold begins anew.
  void interrupt() { asked_ = parking_ = false; }

  SF_FIELDS(asked_, parking_)

 private:
  [[nodiscard]] std::optional<std::string> objection(const Wished& wished) const;
  void exit(const std::string& reason);
  bool change(Wish wish);
  bool park(Wish wish);
  [[nodiscard]] std::set<Rank> whole_replicas(const std::set<Rank>& ranks) const;
  void proceed();

  Situation& job_;
  bool asked_ = false;    ///< The ranks have been asked to hold.
  bool parking_ = false;  ///< They have been told to park at this hold.
};

}  // namespace standfast::recovery
