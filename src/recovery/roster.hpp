#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "base/ids.hpp"
#include "wire/fields.hpp"

namespace standfast::recovery {

/// Of a job that has been dumped, and is worth running again. It is EX_TEMPFAIL of sysexits.h.
inline constexpr int kResumable = 75;

/// How a job ends.
struct Finished {
  int status = 0;
  std::string reason;
};

/// What has become of each rank's holder, and from that, when and how the job ends.
class Roster {
 public:
  explicit Roster(std::size_t ranks) : seats_(ranks) {}

  void seat(Rank rank, Tenure tenure);
  /// Gives the rank back to the holder before.
  void unseat(Rank rank);
  /// The rank has no say in how the job ends, until it is seated again.
  void drop(Rank rank) { seats_[index_of(rank)].holder = {.status = 0, .absent = true}; }
  void note_host(Rank rank, HostId host) { seats_[index_of(rank)].holder.host = host; }
  /// Its holder is lost. `account` names it and the cause.
  void note_fault(Rank rank, std::string account);
  void note_exit(Rank rank, Tenure tenure, int pid, int status);
  /// Its processes count as having failed, unless they are known to have ended.
  void lose_host(HostId host);
  void note_giving_up(std::string reason) { gave_up_ = std::move(reason); }
  void note_dump(std::string advice) { resumption_ = std::move(advice); }

  /// How a job that has been dumped ends, whatever becomes of its ranks.
  [[nodiscard]] std::optional<Finished> resumption() const;

  /// Among the present holders that have ended. Its status is 0 if none of them failed.
  [[nodiscard]] Finished first_failure() const;
  /// Once every rank's last holder has ended.
  [[nodiscard]] std::optional<Finished> ending() const;

  SF_FIELDS(seats_, faults_, gave_up_, resumption_)

 private:
  struct Holder {
    Tenure tenure{};
    HostId host{};
    int pid = 0;  ///< 0 if its end was not seen.
    std::optional<int> status{};
    std::string fault{};
    std::size_t order = 0;  ///< Of its fault among all.
    bool absent = false;
    SF_FIELDS(tenure, host, pid, status, fault, order, absent)
  };
  struct Seat {
    Holder holder;
    Holder previous;
    SF_FIELDS(holder, previous)
  };

  std::vector<Seat> seats_;
  std::size_t faults_ = 0;
  std::optional<std::string> gave_up_;
  std::optional<std::string> resumption_;
  mutable std::size_t witness_ = 0;  ///< Where `ending` last found a holder running. Only a hint.
};

}  // namespace standfast::recovery
