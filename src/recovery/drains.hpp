#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "recovery/controller.hpp"
#include "recovery/placement.hpp"

namespace standfast::recovery {

/// Takes the ranks off hosts that are about to go. All such hosts share one plan: to migrate, else
/// to shrink, else to dump. It only moves down that list, as more of them drain or a wish is
/// denied.
class Drains {
 public:
  /// With `due`, it waits no longer for other hosts to join in.
  void add(const membership::Applicant& host, const std::string& reason, bool due, Orders& out);
  [[nodiscard]] bool has(HostId host) const { return hosts_.contains(host); }
  /// It is closing, or gone.
  void forget(HostId host) { hosts_.erase(host); }
  /// Whether that was the plan.
  bool hear(const Granted& granted);
  void hear(const Denied& denied);

  /// Why nothing could be done for the ranks of this host too, if nothing could.
  [[nodiscard]] std::optional<std::string> objection(HostId host, const Controller& controller,
                                                     const Placement& placement) const;
  /// What the controller is to hear next, until there is nothing.
  std::optional<Wished> review(const Controller& controller, const Placement& placement,
                               Orders& out);

  SF_FIELDS(hosts_, plan_, ranks_, denial_, first_)

 private:
  struct Leaver {
    std::string account;  ///< Its name and its reason.
    bool due = false;
    SF_FIELDS(account, due)
  };

  [[nodiscard]] std::vector<Rank> ranks_to_move(const Placement& placement, HostId also = {}) const;
  [[nodiscard]] Result<Wish> choose(std::span<const Rank> ranks, const Controller& controller,
                                    const Placement& placement) const;
  void discharge(const Placement& placement, Orders& out);

  std::map<HostId, Leaver> hosts_;
  std::optional<Wish> plan_;  ///< It has been wished for `ranks_`, and has had no answer.
  std::vector<Rank> ranks_;
  std::string denial_;
  Wish first_ = Wish::migrate;  ///< That is still to be tried.
};

}  // namespace standfast::recovery
