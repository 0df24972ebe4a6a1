#pragma once

#include <optional>
#include <set>
#include <string>

#include "recovery/policy.hpp"
#include "recovery/reserves.hpp"
#include "recovery/seats.hpp"
#include "recovery/wishes.hpp"

namespace standfast::recovery {

/// What the parts of the controller share: the view, its ranks and groups, and how the loop stands.
struct Situation {
  enum class Loop : std::uint8_t { before, open, over };

  Situation(std::size_t size, Policy of_policy)
      : policy(of_policy),
        view{.holders = std::vector<membership::Holder>(size)},
        groups(view, effects),
        seats(view, groups, effects),
        reserves(size),
        wishes(effects) {}
  Situation(const Situation&) = delete;
  Situation& operator=(const Situation&) = delete;
  Situation(Situation&&) = delete;
  Situation& operator=(Situation&&) = delete;
  ~Situation() = default;

  [[nodiscard]] bool protecting() const { return loop == Loop::open; }
  [[nodiscard]] bool running() const { return groups.world().agreement() == nullptr; }
  /// For a phase that begins now.
  [[nodiscard]] Instant deadline() const { return now + policy.arrival_deadline; }
  /// The boundary at which ranks hold, or else the frontier.
  [[nodiscard]] Step held_at() const;

  /// Why the job cannot go on without the replicas of these ranks, if it cannot.
  [[nodiscard]] std::optional<std::string> against_shrinking(const std::set<Rank>& ranks) const;
  void shrink(const std::set<Rank>& ranks);
  /// The same for a dump.
  [[nodiscard]] std::optional<std::string> against_dumping() const;

  /// Nothing more is repaired, and ranks that wait are refused: for `reason`, or, if the world is
  /// broken, for the fault that is `blamed` and then for it.
  void end_loop(const std::string& reason, bool resumable = false);
  [[nodiscard]] wire::Refusal refusal() const;

  Instant now;
  Effects effects;

  Policy policy;
  membership::View view;
  Groups groups;
  Seats seats;
  Reserves reserves;
  Wishes wishes;
  Loop loop = Loop::before;
  std::optional<wire::Failure> blamed;  ///< If there is to be no repair of this view.
  bool planned = false;                 ///< A wish has stopped the world, and no fault since.
  Step frontier{};                      ///< The furthest boundary that a rank has been ready at.
  std::string over_because;
  SF_FIELDS(policy, view, groups, seats, reserves, wishes, loop, blamed, planned, frontier,
            over_because)
};

}  // namespace standfast::recovery
