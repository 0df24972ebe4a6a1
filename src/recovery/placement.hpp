#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "membership/debate.hpp"
#include "recovery/berthing.hpp"
#include "recovery/entries.hpp"

namespace standfast::recovery {

/// The job's hosts, which of them holds each rank, and which keeps the copy of its vault.
class Placement {
 public:
  using Seat = Berthing;

  Placement() = default;
  /// From `membership::number_ranks`.
  explicit Placement(std::vector<membership::Applicant> hosts);

  void add(const membership::Applicant& host, Orders& out);
  /// It takes no further ranks, and keeps its own only if they have nowhere else to go.
  void drain(HostId host);
  void close(HostId host);
  /// Its ranks keep their seats until they are replaced.
  void remove(HostId host, Orders& out);

  void note_joined(Instant now, Rank rank, Orders& out);
  void note_copied(HostId from, Rank rank, HostId buddy);
  void note_removed(Rank rank);
  /// These are to move when they are replaced.
  void earmark(std::span<const Rank> ranks);
  void forget_earmarks();
  /// Begins the rank's next tenure: on the same host if that is still there and the rank is not to
  /// move, or else on any that has room, now or later.
  void replace(Instant now, Rank rank, Orders& out);
  /// Frees the rank's berth. Two hosts go on keeping its vault.
  void drop(Rank rank, Orders& out);
  void fill_vacancies(Orders& out);

  /// All that a host that has just been admitted must catch up on.
  [[nodiscard]] Orders briefing(HostId host) const;

  [[nodiscard]] const std::vector<membership::Applicant>& hosts() const { return hosts_; }
  [[nodiscard]] const membership::Applicant* find(HostId host) const;
  [[nodiscard]] bool has_lost(HostId host) const { return gone_.contains(host); }
  [[nodiscard]] bool knows(HostId host) const { return find(host) != nullptr || has_lost(host); }
  [[nodiscard]] bool has_lost_hosts() const { return hosts_.size() < most_hosts_; }
  /// Whether it is a member, and is neither draining nor closing.
  [[nodiscard]] bool usable(HostId host) const;
  /// The lowest usable host that has an orchestrator, or none.
  [[nodiscard]] HostId adviser() const { return adviser_; }
  [[nodiscard]] bool all_closing() const { return closing_.size() == hosts_.size(); }
  [[nodiscard]] const std::vector<Seat>& seats() const { return seats_; }
  [[nodiscard]] const Seat& seat(Rank rank) const { return seats_[index_of(rank)]; }

  /// In ascending order.
  template <typename Test>
  [[nodiscard]] std::vector<Rank> where(Test test) const {
    return ranks_where(seats_, test);
  }
  [[nodiscard]] std::vector<Rank> ranks_on(HostId host) const;
  /// The ranks that wait for a host.
  [[nodiscard]] std::vector<Rank> vacancies() const { return {vacant_.begin(), vacant_.end()}; }
  /// Whether no host has its vault, and no checkpoint can stand in.
  [[nodiscard]] bool orphaned(Rank rank) const;
  /// Whether other hosts than their own have berths for these, beside all who need one already.
  [[nodiscard]] bool has_room(std::span<const Rank> ranks) const;
  /// Whether a vault is on its way from this host, or is to be.
  [[nodiscard]] bool needs(HostId host) const;

  /// Hosts that hold ranks vote, and standbys only to make up three.
  [[nodiscard]] membership::Roll roll() const;
  [[nodiscard]] wire::Layout layout() const;

  SF_FIELDS(hosts_, draining_, closing_, gone_, most_hosts_, seats_, checkpoints_, places_,
            adviser_, vacant_, stuck_)

 private:
  using Spot = std::pair<HostId, std::uint32_t>;

  [[nodiscard]] Place order_for(Rank rank) const;
  [[nodiscard]] HostId buddy_for(HostId host) const;
  [[nodiscard]] std::set<Spot> occupied() const;
  [[nodiscard]] std::optional<Spot> spot_for(const Seat& seat, const std::set<Spot>& taken) const;
  void place(Rank rank, Spot spot, Orders& out);
  void find_buddies(Orders& out);
  void index_hosts();
  void choose_adviser();
  /// After a change to the rank's seat that may make or end a vacancy, or help to fill one.
  void index_seat(Rank rank);

  std::vector<membership::Applicant> hosts_;  ///< The lowest first.
  std::set<HostId> draining_;
  std::set<HostId> closing_;
  std::set<HostId> gone_;
  std::size_t most_hosts_ = 0;
  std::vector<Seat> seats_;
  bool checkpoints_ = false;

  // What follows from the above, and is asked for with every entry.
  std::map<HostId, std::size_t> places_;  ///< In `hosts_`.
  HostId adviser_{};
  std::set<Rank> vacant_;
  bool stuck_ = false;  ///< Nothing has changed since the vacancies were last tried.
};

}  // namespace standfast::recovery
