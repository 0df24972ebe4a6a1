#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "insight/sight.hpp"

namespace standfast::insight {

struct Straggler {
  Rank rank{};
  int pid = 0;
  double share = 0;                    ///< Of the time, for which the others wait and it does not.
  std::optional<Duration> per_step{};  ///< The same for one step of the protected loop.
  SF_FIELDS(rank, pid, share, per_step)

  /// Completes the rank's name.
  [[nodiscard]] std::string deed() const;
};

/// Finds ranks that are steadily the last to arrive. Such a rank is the one that hardly waits, so
/// this needs no clock that hosts have in common.
class Stragglers {
 public:
  // A period lasts until it has had this time, and these steps or, outside a loop, operations.
  static constexpr Duration kPeriod = std::chrono::seconds(2);
  static constexpr std::uint64_t kSteps = 3;
  static constexpr std::uint64_t kOperations = 20;
  /// A rank is late in a period if most others wait longer than it does, by this share of the time.
  static constexpr double kLate = 0.1;
  /// It is named after so many late periods in a row, and cleared after as many that are not.
  static constexpr int kSteady = 3;

  /// `ranks` has every rank of the job, in order.
  void observe(Instant now, std::span<const RankSight> ranks);
  [[nodiscard]] std::vector<Straggler> named() const;

 private:
  struct Suspect {
    Straggler lag;
    int against = 0;  ///< The last periods in a row that speak against `named`.
    bool named = false;
  };

  [[nodiscard]] bool is_same_job(std::span<const RankSight> ranks) const;
  void judge(Duration period, std::uint64_t steps, std::span<const RankSight> ranks);

  Instant began_;
  std::vector<RankSight> before_;  ///< When the period began.
  std::map<Rank, Suspect> suspects_;
};

}  // namespace standfast::insight
