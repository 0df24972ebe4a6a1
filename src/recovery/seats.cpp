#include "recovery/seats.hpp"

namespace standfast::recovery {

using membership::Loss;

std::vector<Holding> Seats::holdings() const {
  std::vector<Holding> holdings;
  for (const Rank rank : where(&Seat::member)) {
    const Seat& seat = (*this)[rank];
    const bool good = seat.survivor() && seat.ready && !seat.spoiled;
    holdings.push_back({rank, good ? seat.ready->step : std::nullopt, seat.kept, seat.newcomer});
  }
  return holdings;
}

void Seats::remove(const Remove& order, std::span<const wire::Progress> progress) {
  Seat& seat = (*this)[order.rank];
  seat.fault = order.fault;
  seat.charged = order.expected;
  seat.ready.reset();
  seat.asked = false;
  effects_.emplace_back(order);
  groups_.lose(order.rank, order.fault, progress);
}

void Seats::retire(Rank rank, const std::string& cause) {
  if ((*this)[rank].fault) return;
  remove({rank, view_.holders[index_of(rank)], {Loss::left, cause, false}, true, true});
}

void Seats::replace(Rank rank, Instant due) {
  (*this)[rank] = {.newcomer = (*this)[rank].newcomer, .fresh = true, .due = due};
  effects_.emplace_back(Replace{rank});
}

void Seats::dismiss(Rank rank) {
  (*this)[rank].fault = {Loss::left, "was dismissed"};
  effects_.emplace_back(Dismiss{rank});
}

void Seats::drop(Rank rank) {
  Seat& seat = (*this)[rank];
  if (seat.absent) return;
  if (seat.fresh && !seat.fault) dismiss(rank);
  retire(rank, "was dropped with its replica");
  seat = {.absent = true, .fault = seat.fault, .charged = true};
  effects_.emplace_back(Drop{rank});
}

void Seats::recall(Rank rank) {
  (*this)[rank].absent = false;
  (*this)[rank].newcomer = true;
}

void Seats::ask(Rank rank, const wire::Command& command, bool for_it, Instant due) {
  (*this)[rank].asked = true;
  (*this)[rank].due = due;
  effects_.push_back(for_it ? Effect(Execute{rank, command}) : Effect(Send{rank, command}));
}

void Seats::forget_questions() {
  for (Seat& seat : seats_) seat.asked = false;
}

void Seats::set_deadline(Instant due) {
  for (Seat& seat : seats_) seat.due = due;
}

void Seats::resume() {
  for (Seat& seat : seats_) {
    if (!seat.absent) seat = {.newcomer = seat.newcomer};
  }
}

}  // namespace standfast::recovery
