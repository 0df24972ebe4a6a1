#include "recovery/roster.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace standfast::recovery {

void Roster::seat(Rank rank, Tenure tenure) {
  Seat& seat = seats_[index_of(rank)];
  // A seat that stood empty had no holder to go back to.
  if (seat.holder.host != HostId{} || seat.holder.absent) seat.previous = seat.holder;
  seat.holder = {tenure};
}

void Roster::unseat(Rank rank) {
  Seat& seat = seats_[index_of(rank)];
  seat.holder = seat.previous;
}

void Roster::note_fault(Rank rank, std::string account) {
  Holder& holder = seats_[index_of(rank)].holder;
  holder.fault = std::move(account);
  holder.order = faults_++;
}

void Roster::note_exit(Rank rank, Tenure tenure, int pid, int status) {
  Seat& seat = seats_[index_of(rank)];
  for (Holder* holder : {&seat.holder, &seat.previous}) {
    if (holder->tenure != tenure || holder->absent) continue;
    holder->pid = pid;
    holder->status = status;
  }
}

void Roster::lose_host(HostId host) {
  for (Seat& seat : seats_) {
    for (Holder* holder : {&seat.holder, &seat.previous}) {
      if (holder->host == host) holder->status = holder->status.value_or(1);
    }
  }
}

Finished Roster::first_failure() const {
  Finished ending;
  std::size_t earliest = faults_ + 1;
  for (std::size_t rank = 0; rank < seats_.size(); ++rank) {
    const Holder& holder = seats_[rank].holder;
    const std::size_t order = holder.fault.empty() ? faults_ : holder.order;
    if (!holder.status || (*holder.status == 0 && holder.fault.empty()) || order >= earliest)
      continue;
    earliest = order;
    ending = {std::max(*holder.status, 1), holder.fault};
    if (!holder.fault.empty()) continue;
    ending.reason = holder.pid == 0
                        ? fmt::format("rank {} lost its host before it had exited", rank)
                        : fmt::format("rank {} (pid {}) ended with status {}", rank, holder.pid,
                                      *holder.status);
  }
  return ending;
}

std::optional<Finished> Roster::resumption() const {
  return resumption_ ? std::optional(Finished{kResumable, *resumption_}) : std::nullopt;
}

std::optional<Finished> Roster::ending() const {
  for (std::size_t tried = 0; tried < seats_.size(); ++tried) {
    if (!seats_[witness_].holder.status) return std::nullopt;
    witness_ = (witness_ + 1) % seats_.size();
  }
  if (resumption_) return resumption();
  Finished ending = first_failure();
  if (gave_up_) ending = {std::max(ending.status, 1), *gave_up_};
  return ending;
}

}  // namespace standfast::recovery
