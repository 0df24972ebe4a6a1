#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/limits.hpp"
#include "membership/applicant.hpp"
#include "standfast/error.hpp"

namespace standfast::membership {

/// The most that a job may have. More is refused.
struct Capacity {
  std::size_t ranks = limits::kRanks;
  std::size_t hosts = limits::kHosts;
};

/// Decides whether a host may be one of a job's, beside those that are `present`.
class Doorman {
 public:
  struct Answer {
    bool admitted = false;
    std::optional<std::string> refusal{};  ///< With neither, it is to knock again.
  };

  explicit Doorman(Capacity capacity) : capacity_(capacity) {}

  Answer ask(Instant now, const Applicant& applicant, const Terms& terms,
             const std::vector<Applicant>& present);

 private:
  Capacity capacity_;
  std::map<HostId, Instant> kept_since_;
};

/// Gathers the first hosts of a job. None has a vote yet, so one that falls silent is just dropped.
class Lobby {
 public:
  Lobby(Applicant founder, Capacity capacity);

  /// The reason, if the host is refused.
  std::optional<std::string> hear(Instant now, const Knock& knock);
  void tick(Instant now);

  /// Once enough have come, the number of a roll call that all others are to be sent, so that a
  /// host that died while it waited is in no view.
  std::optional<std::uint64_t> call_roll(Instant now);
  /// Whether all have answered it.
  [[nodiscard]] bool complete() const { return called_ && unanswered_.empty(); }

  [[nodiscard]] const std::vector<Applicant>& present() const { return present_; }
  [[nodiscard]] std::uint32_t hosts() const { return terms_.hosts; }
  /// "2 of 3 hosts came: ...".
  [[nodiscard]] std::string describe() const;

 private:
  struct Guest {
    Instant heard;
    std::uint64_t roll_call = 0;
  };

  /// The roll is to be called anew.
  void note_change();

  Terms terms_;  ///< Of the first host that is no standby.
  Doorman doorman_;
  std::vector<Applicant> present_;  ///< The founder first, then in the order of arrival.
  std::size_t workers_ = 0;         ///< Those of them that are no standbys.
  std::map<HostId, Guest> guests_;
  std::set<HostId> unanswered_;  ///< While the roll is called.
  std::uint64_t roll_call_ = 0;
  std::optional<Instant> enough_since_;
  bool called_ = false;
};

/// Puts the first `hosts` that are no standbys in the order of their node ranks, and gives each its
/// `ranks`. The others follow, with none.
Result<std::vector<Applicant>> number_ranks(std::vector<Applicant> applicants, std::size_t hosts,
                                            Capacity capacity);

}  // namespace standfast::membership
