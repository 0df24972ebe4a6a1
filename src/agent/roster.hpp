#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "agent/worker.hpp"

namespace standfast::agent {

struct Ending {
  int status = 0;
  std::string reason;
  bool requested = false;  ///< From outside, by a signal.
};

/// Which worker holds each rank, and from that, when and how the job ends.
class Roster {
 public:
  explicit Roster(std::size_t ranks) : seats_(ranks) {}

  [[nodiscard]] Worker& holder(Rank rank) const { return *seats_[index_of(rank)].holder.worker; }
  [[nodiscard]] bool holds(const Worker& worker) const {
    return worker.rank && &holder(*worker.rank) == &worker;
  }

  void seat(Rank rank, Worker& worker);
  /// Gives the rank back to the holder before.
  void unseat(Rank rank);
  /// Its holder is lost. `account` names it and the cause.
  void note_fault(Rank rank, std::string account);
  void note_giving_up(std::string reason) { gave_up_ = std::move(reason); }

  /// Among the present holders that have ended. Its status is 0 if none of them failed.
  [[nodiscard]] Ending first_failure() const;
  /// Once every rank's last holder has ended.
  [[nodiscard]] std::optional<Ending> ending() const;

 private:
  struct Tenure {
    Worker* worker = nullptr;
    std::optional<std::size_t> fault;  ///< Its place in `faults_`.
  };
  struct Seat {
    Tenure holder;
    Tenure previous;
  };

  std::vector<Seat> seats_;
  std::vector<std::string> faults_;
  std::optional<std::string> gave_up_;
};

}  // namespace standfast::agent
