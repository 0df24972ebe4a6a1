#include "recovery/seats.hpp"

namespace standfast::recovery {

using membership::Loss;

Seats::Seats(const membership::View& view, Groups& groups, Effects& effects)
    : view_(view), groups_(groups), effects_(effects), seats_(view.holders.size()) {
  for (const Seat& seat : seats_) enrol(seat);
}

void Seats::count(const Seat& seat, int weight) {
  if (seat.newcomer) census_.newcomers += weight;
  if (seat.uncharged()) census_.uncharged += weight;
  if (seat.survivor()) census_.survivors += weight;
  if (seat.ready) census_.ready += weight;
  if (seat.asked) census_.asked += weight;
  if (seat.awaited()) census_.awaited += weight;
  if (seat.on_its_way()) census_.on_their_way += weight;
}

void Seats::enrol(const Seat& seat) {
  count(seat, 1);
  if (seat.awaited()) first_due_ = std::min(first_due_, seat.due);
}

std::vector<Rank> Seats::late(Instant now) {
  if (now < first_due_) return {};
  first_due_ = Instant::max();
  for (const Seat& seat : seats_) {
    if (seat.awaited()) first_due_ = std::min(first_due_, seat.due);
  }
  return where([now](const Seat& seat) { return seat.awaited() && now >= seat.due; });
}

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
  const Edit seat = edit(order.rank);
  seat->fault = order.fault;
  seat->charged = order.expected;
  seat->ready.reset();
  seat->asked = false;
  effects_.emplace_back(order);
  groups_.lose(order.rank, order.fault, progress);
}

void Seats::retire(Rank rank, const std::string& cause) {
  if ((*this)[rank].fault) return;
  remove({rank, view_.holders[index_of(rank)], {Loss::left, cause, false}, true, true});
}

void Seats::replace(Rank rank, Instant due) {
  *edit(rank) = {.newcomer = (*this)[rank].newcomer, .fresh = true, .due = due};
  effects_.emplace_back(Replace{rank});
}

void Seats::dismiss(Rank rank) {
  edit(rank)->fault = {Loss::left, "was dismissed"};
  effects_.emplace_back(Dismiss{rank});
}

void Seats::drop(Rank rank) {
  const Seat& seat = (*this)[rank];
  if (seat.absent) return;
  if (seat.fresh && !seat.fault) dismiss(rank);
  retire(rank, "was dropped with its replica");
  *edit(rank) = {.absent = true, .fault = seat.fault, .charged = true};
  effects_.emplace_back(Drop{rank});
}

void Seats::recall(Rank rank) {
  edit(rank)->absent = false;
  edit(rank)->newcomer = true;
}

void Seats::ask(Rank rank, const wire::Command& command, bool for_it, Instant due) {
  const Edit seat = edit(rank);
  seat->asked = true;
  seat->due = due;
  effects_.push_back(for_it ? Effect(Execute{rank, command}) : Effect(Send{rank, command}));
}

void Seats::forget_questions() {
  if (census_.asked == 0) return;
  for (const Rank rank : where(&Seat::asked)) edit(rank)->asked = false;
}

void Seats::set_deadline(Instant due) {
  for (const Rank rank : all_ranks(size())) edit(rank)->due = due;
}

void Seats::resume() {
  for (const Rank rank : where(&Seat::member)) *edit(rank) = {.newcomer = (*this)[rank].newcomer};
}

}  // namespace standfast::recovery
