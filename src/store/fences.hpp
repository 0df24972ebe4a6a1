#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "membership/view.hpp"
#include "store/messages.hpp"

namespace standfast::store {

// Fences of a job that some member has yet to reach. At the limit the oldest at which nobody waits
// is forgotten, and if there is none a further fence is an invalid argument.
inline constexpr std::size_t kOpenFences = 4096;

/// Decides each fence once, for all its members. Every host has a replica, which is given the same
/// calls in the same order, and hands what `take` returns to its Keeper.
class Fences {
 public:
  Fences() = default;
  explicit Fences(const wire::Layout& layout);

  void arrive(Instant now, const Arrival& arrival);
  /// Fails the fences whose deadline has passed, and returns those decisions too.
  std::vector<Decision> tick(Instant now, const membership::View& view);
  /// Whether any fence has a deadline.
  [[nodiscard]] bool waiting() const;

  /// Who has not reached the first fence at which the rank waits.
  [[nodiscard]] std::vector<Rank> awaited_by(Rank rank) const;

  /// The rank's holder is out of the job. It is `clean` if it left of its own accord.
  void lose(Rank rank, const wire::Failure& failure, bool clean);
  /// After `lose` for the ranks that the host still held.
  void lose_host(HostId host);
  /// A replacement takes the rank, during a veto. Its predecessor's values are gone.
  void renew(Rank rank, HostId host);
  /// After `lose`: the job goes on without the rank, so no replacement's set-up waits for it.
  void drop(Rank rank);

  /// A step is vetoed, so its fences fail until `resume`: ranks may skip the rest of it.
  void veto(const wire::Failure& cause);
  /// The repair is installed or called off. All ranks count their fences from the start.
  void resume();

  /// What has happened since the last call.
  std::vector<News> take() { return std::exchange(news_, {}); }
  /// The present state, for a Keeper that is new.
  [[nodiscard]] std::vector<News> recap() const;

  SF_FIELDS(seats_, open_, veto_)

 private:
  /// A fence, until its last member has had the outcome.
  struct Meeting {
    std::vector<Rank> members;
    /// It is part of the set-up that replacements repeat, and waits for replacements alone.
    bool replay = false;
    std::set<Rank> missing{};
    std::vector<Guest> guests{};  ///< They wait.
    Instant due{};                ///< The first of their deadlines.
    Duration timeout{};           ///< That gave `due`.
    std::optional<wire::Failure> failure{};
    SF_FIELDS(members, replay, missing, guests, due, timeout, failure)
  };

  /// The first over these members that the rank has not reached. Null at the limit.
  Meeting* meeting_for(const Arrival& arrival);
  [[nodiscard]] std::vector<Rank> awaited(const Meeting& meeting) const;
  [[nodiscard]] std::optional<wire::Failure> losses_of(const Meeting& meeting) const;
  void settle(Meeting& meeting);
  void drop_finished();
  void disband(const wire::Failure& cause);
  void announce(Rank rank) { news_.emplace_back(Seated{rank, seats_[index_of(rank)]}); }

  std::vector<Seat> seats_;
  std::vector<Meeting> open_;  ///< Oldest first.
  std::optional<wire::Failure> veto_;
  std::vector<News> news_;
};

}  // namespace standfast::store
