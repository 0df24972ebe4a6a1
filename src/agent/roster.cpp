#include "agent/roster.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace standfast::agent {

void Roster::seat(Rank rank, Worker& worker) {
  Seat& seat = seats_[index_of(rank)];
  seat.previous = std::exchange(seat.holder, {&worker, std::nullopt});
}

void Roster::unseat(Rank rank) {
  Seat& seat = seats_[index_of(rank)];
  seat.holder = seat.previous;
}

void Roster::note_fault(Rank rank, std::string account) {
  seats_[index_of(rank)].holder.fault = faults_.size();
  faults_.push_back(std::move(account));
}

Ending Roster::first_failure() const {
  Ending ending;
  std::size_t earliest = faults_.size() + 1;
  for (std::size_t rank = 0; rank < seats_.size(); ++rank) {
    const auto& [worker, fault] = seats_[rank].holder;
    const std::optional<int> status = worker->status();
    if (!status) continue;
    const std::size_t order = fault.value_or(faults_.size());
    if ((*status == 0 && !fault) || order >= earliest) continue;
    earliest = order;
    ending = {std::max(*status, 1), fault ? faults_[*fault]
                                          : fmt::format("rank {} (pid {}) ended with status {}",
                                                        rank, worker->pid(), *status)};
  }
  return ending;
}

std::optional<Ending> Roster::ending() const {
  const auto is_running = [](const Seat& seat) { return !seat.holder.worker->status(); };
  if (std::ranges::any_of(seats_, is_running)) return std::nullopt;
  Ending ending = first_failure();
  if (gave_up_) ending = {std::max(ending.status, 1), *gave_up_};
  return ending;
}

}  // namespace standfast::agent
