#pragma once

#include <optional>
#include <set>
#include <vector>

#include "membership/debate.hpp"
#include "recovery/entries.hpp"

namespace standfast::recovery {

/// The job's hosts, which of them holds each rank, and which keeps the copy of its vault.
class Placement {
 public:
  struct Seat {
    HostId host{};  ///< None while the rank waits for one.
    std::uint32_t berth = 0;
    std::uint32_t space = 0;
    Tenure tenure{};
    HostId buddy{};
    bool guarded = true;    ///< The buddy, if there is one, has the whole vault.
    bool homeless = false;  ///< Its vault is not known to be on its host, so it needs the buddy's.
    bool removed = false;
    std::optional<Instant> joined{};
    Instant vacated{};
    SF_FIELDS(host, berth, space, tenure, buddy, guarded, homeless, removed, joined, vacated)
  };

  Placement() = default;
  /// From `membership::number_ranks`.
  explicit Placement(std::vector<membership::Applicant> hosts);

  void add(const membership::Applicant& host, Orders& out);
  void close(HostId host) { closing_.insert(host); }
  /// Its ranks keep their seats until they are replaced.
  void remove(HostId host, Orders& out);

  void note_joined(Instant now, Rank rank, Orders& out);
  void note_copied(Rank rank, HostId buddy);
  void note_removed(Rank rank) { seats_[index_of(rank)].removed = true; }
  /// Begins the rank's next tenure: on the same host if that is still there, or else on any that
  /// has room, now or later.
  void replace(Instant now, Rank rank, Orders& out);

  /// All that a host that has just been admitted must catch up on.
  [[nodiscard]] Orders briefing(HostId host) const;

  [[nodiscard]] const std::vector<membership::Applicant>& hosts() const { return hosts_; }
  [[nodiscard]] const membership::Applicant* find(HostId host) const;
  [[nodiscard]] bool has_lost(HostId host) const { return gone_.contains(host); }
  [[nodiscard]] bool knows(HostId host) const { return find(host) != nullptr || has_lost(host); }
  [[nodiscard]] bool has_lost_hosts() const { return hosts_.size() < most_hosts_; }
  /// Whether it is a member, and is not closing.
  [[nodiscard]] bool usable(HostId host) const;
  [[nodiscard]] bool all_closing() const { return closing_.size() == hosts_.size(); }
  [[nodiscard]] const std::vector<Seat>& seats() const { return seats_; }
  [[nodiscard]] const Seat& seat(Rank rank) const { return seats_[index_of(rank)]; }
  /// The ranks that wait for a host.
  [[nodiscard]] std::vector<Rank> vacancies() const;
  /// The ranks that wait for a vault that no host has.
  [[nodiscard]] std::vector<Rank> orphans() const;

  /// Hosts that hold ranks vote, and standbys only to make up three.
  [[nodiscard]] membership::Roll roll() const;
  [[nodiscard]] wire::Layout layout() const;

  SF_FIELDS(hosts_, closing_, gone_, most_hosts_, seats_)

 private:
  [[nodiscard]] Place order_for(Rank rank) const;
  [[nodiscard]] HostId buddy_for(HostId host) const;
  bool move(Seat& seat, const membership::Applicant& host) const;
  void fill_vacancies(Orders& out);
  void find_buddies(Orders& out);

  std::vector<membership::Applicant> hosts_;  ///< The lowest first.
  std::set<HostId> closing_;
  std::set<HostId> gone_;
  std::size_t most_hosts_ = 0;
  std::vector<Seat> seats_;
};

}  // namespace standfast::recovery
