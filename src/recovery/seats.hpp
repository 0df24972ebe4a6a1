#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "recovery/groups.hpp"
#include "recovery/plan.hpp"

namespace standfast::recovery {

/// Where each rank stands in the present view: lost, replaced or absent, waiting at a boundary, or
/// owing an answer.
class Seats {
 public:
  struct Seat {
    bool absent = false;    ///< The job has shrunk without it.
    bool newcomer = false;  ///< It has been absent, and has committed no step since.
    bool fresh = false;     ///< A replacement that has been in no view yet.
    bool vacant = false;    ///< A replacement that has no host.
    bool damaged = false;   ///< Its memory has been reported.
    bool spoiled = false;   ///< Its state is no good copy.
    std::optional<membership::Fault> fault{};
    bool charged = false;  ///< Its fault is in the budget, or costs nothing.
    std::optional<wire::Ready> ready{};
    wire::Inventory kept{};
    bool asked = false;  ///< It, or whoever has its vault, owes an answer.
    Instant due{};       ///< For that answer, or for it to be ready.
    SF_FIELDS(absent, newcomer, fresh, vacant, damaged, spoiled, fault, charged, ready, kept, asked,
              due)

    [[nodiscard]] bool member() const { return !absent; }
    [[nodiscard]] bool lost() const { return !absent && fault; }
    [[nodiscard]] bool survivor() const { return !fault && !fresh; }
    [[nodiscard]] bool stranded() const { return survivor() && ready && ready->stranded; }
    [[nodiscard]] bool awaited() const { return asked || (!fault && !ready); }
    [[nodiscard]] bool on_its_way() const { return survivor() && !ready; }
  };

  Seats(const membership::View& view, Groups& groups, Effects& effects)
      : view_(view), groups_(groups), effects_(effects), seats_(view.holders.size()) {}

  Seat& operator[](Rank rank) { return seats_[index_of(rank)]; }
  const Seat& operator[](Rank rank) const { return seats_[index_of(rank)]; }
  [[nodiscard]] std::size_t size() const { return seats_.size(); }

  /// In ascending order.
  template <typename Test>
  [[nodiscard]] std::vector<Rank> where(Test test) const {
    std::vector<Rank> ranks;
    for (std::size_t index = 0; index < seats_.size(); ++index) {
      if (std::invoke(test, seats_[index])) ranks.push_back(rank_at(index));
    }
    return ranks;
  }
  template <typename Test>
  [[nodiscard]] bool any(Test test) const {
    return std::ranges::any_of(
        seats_, [&](const Seat& seat) { return static_cast<bool>(std::invoke(test, seat)); });
  }
  /// Of the members.
  [[nodiscard]] std::vector<Holding> holdings() const;

  /// Puts the holder out of the job and of its groups.
  void remove(const Remove& order, std::span<const wire::Progress> progress = {});
  /// Ends a healthy holder, if it is still there. `cause` completes its name.
  void retire(Rank rank, const std::string& cause);
  void replace(Rank rank, Instant due);
  void dismiss(Rank rank);
  void drop(Rank rank);
  /// An absent rank counts as lost again, so that it is replaced.
  void recall(Rank rank);

  /// With `for_it`, whoever has the rank's vault is asked.
  void ask(Rank rank, const wire::Command& command, bool for_it, Instant due);
  /// Answers that are still to come are of no use.
  void forget_questions();
  void set_deadline(Instant due);
  /// All members run again.
  void resume();

  SF_FIELDS(seats_)

 private:
  const membership::View& view_;
  Groups& groups_;
  Effects& effects_;
  std::vector<Seat> seats_;
};

}  // namespace standfast::recovery
