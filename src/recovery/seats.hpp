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
    [[nodiscard]] bool uncharged() const { return lost() && !charged; }
    [[nodiscard]] bool survivor() const { return !fault && !fresh; }
    [[nodiscard]] bool stranded() const { return survivor() && ready && ready->stranded; }
    [[nodiscard]] bool awaited() const { return asked || (!fault && !ready); }
    [[nodiscard]] bool on_its_way() const { return survivor() && !ready; }
  };

  /// How many seats are of each kind that every event asks about, so that none has to look at all.
  struct Census {
    int newcomers = 0;
    int uncharged = 0;
    int survivors = 0;
    int ready = 0;
    int asked = 0;
    int awaited = 0;
    int on_their_way = 0;
    SF_FIELDS(newcomers, uncharged, survivors, ready, asked, awaited, on_their_way)
  };

  /// The only way to change a seat, which is out of the census for as long as this lives.
  class Edit {
   public:
    Edit(Seats& seats, Seat& seat) : seats_(seats), seat_(seat) { seats_.count(seat_, -1); }
    Edit(const Edit&) = delete;
    Edit& operator=(const Edit&) = delete;
    Edit(Edit&&) = delete;
    Edit& operator=(Edit&&) = delete;
    ~Edit() { seats_.enrol(seat_); }

    Seat& operator*() const { return seat_; }
    Seat* operator->() const { return &seat_; }

   private:
    Seats& seats_;
    Seat& seat_;
  };

  Seats(const membership::View& view, Groups& groups, Effects& effects);

  Edit edit(Rank rank) { return {*this, seats_[index_of(rank)]}; }
  const Seat& operator[](Rank rank) const { return seats_[index_of(rank)]; }
  [[nodiscard]] std::size_t size() const { return seats_.size(); }
  [[nodiscard]] const Census& census() const { return census_; }

  /// In ascending order.
  template <typename Test>
  [[nodiscard]] std::vector<Rank> where(Test test) const {
    return ranks_where(seats_, [&](const Seat& seat) { return std::invoke(test, seat); });
  }
  template <typename Test>
  [[nodiscard]] bool any(Test test) const {
    return std::ranges::any_of(
        seats_, [&](const Seat& seat) { return static_cast<bool>(std::invoke(test, seat)); });
  }
  /// Those that are awaited, and due. In ascending order.
  std::vector<Rank> late(Instant now);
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

  SF_FIELDS(seats_, census_, first_due_)

 private:
  void count(const Seat& seat, int weight);
  void enrol(const Seat& seat);

  const membership::View& view_;
  Groups& groups_;
  Effects& effects_;
  std::vector<Seat> seats_;
  Census census_;
  Instant first_due_ = Instant::max();  ///< No seat that is awaited is due earlier.
};

}  // namespace standfast::recovery
