#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "membership/applicant.hpp"

namespace standfast::recovery {

/// Pairs of hosts that reach the controller and not each other. One of each pair has to go.
class Quarrels {
 public:
  struct Ruling {
    HostId loser{};
    HostId other{};
    std::string attempts;
  };

  void add(Instant now, HostId one, HostId other, std::string attempts) {
    if (open_.empty()) since_ = now;
    open_.emplace(std::pair(std::min(one, other), std::max(one, other)), std::move(attempts));
  }

  void forget(HostId host) {
    std::erase_if(open_, [&](const auto& entry) { return involves(entry.first, host); });
  }

  [[nodiscard]] bool waiting() const { return !open_.empty(); }

  /// Once further complaints have had `time` to come: against the host that has the most quarrels,
  /// and of those the highest.
  [[nodiscard]] std::optional<Ruling> rule(Instant now, Duration time,
                                           const std::vector<membership::Applicant>& hosts) const {
    if (open_.empty() || now - since_ < time) return std::nullopt;
    std::optional<Ruling> ruling;
    std::ptrdiff_t most = 1;
    for (const membership::Applicant& applicant : hosts) {
      const HostId host = applicant.host.id;
      const auto is_its = [&](const auto& entry) { return involves(entry.first, host); };
      const std::ptrdiff_t count = std::ranges::count_if(open_, is_its);
      if (count < most) continue;
      most = count;
      const auto& [pair, attempts] = *std::ranges::find_if(open_, is_its);
      ruling = {host, pair.first == host ? pair.second : pair.first, attempts};
    }
    return ruling;
  }

  SF_FIELDS(open_, since_)

 private:
  using Pair = std::pair<HostId, HostId>;
  static bool involves(Pair pair, HostId host) { return pair.first == host || pair.second == host; }

  std::map<Pair, std::string> open_;
  Instant since_;
};

}  // namespace standfast::recovery
