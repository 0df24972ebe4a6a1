#include "recovery/ledger.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"

namespace standfast::recovery {
namespace {

using membership::Applicant;
using membership::Loss;

membership::Terms terms_of(const std::vector<Applicant>& hosts) {
  membership::Terms terms = hosts.front().terms;
  terms.encrypt = std::ranges::any_of(hosts, [](const Applicant& h) { return h.terms.encrypt; });
  return terms;
}

}  // namespace

Ledger::Ledger(const std::vector<Applicant>& hosts)
    : terms_(terms_of(hosts)),
      placement_(hosts),
      layout_(placement_.layout()),
      // A frozen rank or host misses its heartbeat first, which is the better account of it.
      controller_(layout_.sites.size(),
                  {2 * terms_.heartbeat_timeout, terms_.timeout, terms_.max_restarts,
                   terms_.replaces, terms_.min_ranks, terms_.orchestrator_timeout}),
      roster_(layout_.sites.size()),
      fences_(layout_) {
  for (const Rank rank : all_ranks(layout_.sites.size())) {
    roster_.note_host(rank, layout_.host_of(rank).id);
    feed(Seated{rank, {layout_.host_of(rank).name, 0}});
  }
}

membership::Roll Ledger::roll() const {
  membership::Roll roll = placement_.roll();
  roll.waiting = controller_.waiting() || quarrels_.waiting() || fences_.waiting();
  roll.over = over_;
  return roll;
}

Orders Ledger::enter(Instant now, HostId from, const Entry& entry) {
  advance(now);
  if (over_ || placement_.find(from) == nullptr) return {};
  std::visit([&](const auto& each) { take(from, each); }, entry);
  return finish();
}

Orders Ledger::exclude(Instant now, HostId silent) {
  advance(now);
  if (over_) return {};
  remove(silent, "has been silent for " + name_duration(terms_.heartbeat_timeout));
  return finish();
}

Orders Ledger::tick(Instant now) {
  advance(now);
  if (over_) return {};
  while (const auto ruling =
             quarrels_.rule(now, terms_.heartbeat_timeout / 2, placement_.hosts())) {
    remove(ruling->loser, fmt::format("is cut off from {}: {}",
                                      placement_.find(ruling->other)->name(), ruling->attempts));
  }
  feed(Tick{});
  if (auto missed = fences_.tick(now, controller_.view()); !missed.empty())
    note_stall(std::move(missed));
  return finish();
}

void Ledger::advance(Instant now) {
  now_ = now;
  for (const Rank rank : placement_.vacancies()) controller_.postpone(now, rank);
}

Orders Ledger::finish() {
  while (const auto inquiry = inquiries_.take_finished()) conclude(*inquiry);
  while (const std::optional<Event> event = next_event()) feed(*event);
  if (!controller_.protecting()) petitions_.end_drain({}, "the protected loop has ended", orders_);
  Orders answers;
  for (const Order& order : orders_) {
    if (const auto* discharge = std::get_if<Discharge>(&order))
      petitions_.end_drain(discharge->host, discharge->failure, answers);
  }
  orders_.insert(orders_.end(), answers.begin(), answers.end());
  controller_.veto() != nullptr ? fences_.veto(*controller_.veto()) : fences_.resume();
  for (const Order& order : orders_) {
    const auto* place = std::get_if<Place>(&order);
    if (place == nullptr || !is_seated(place->who)) continue;
    roster_.note_host(place->who.rank, place->host);
    fences_.renew(place->who.rank, place->host);
  }
  // It comes last, so that a rank knows of a stop before the store fails it for the same cause.
  for (store::News& news : fences_.take()) orders_.emplace_back(std::move(news));
  if (const std::optional<Finished> ending = roster_.ending()) {
    over_ = true;
    orders_.emplace_back(*ending);
  }
  return std::exchange(orders_, {});
}

/// What the controller has to hear because of how things now stand.
std::optional<Event> Ledger::next_event() {
  const HostId adviser = placement_.adviser();
  if (std::exchange(adviser_, adviser) != adviser) return Advised{adviser != HostId{}};

  placement_.fill_vacancies(orders_);
  if (auto failure = executions_.take_failure(placement_)) return *failure;
  if (auto wished = drains_.review(controller_, placement_, orders_)) return *wished;
  return vacancies_.review(now_, terms_.rejoin_timeout, controller_, placement_, orders_);
}

bool Ledger::is_seated(const entry::Who& who) const {
  return index_of(who.rank) < layout_.sites.size() && !placement_.seat(who.rank).removed &&
         placement_.seat(who.rank).tenure == who.tenure;
}

void Ledger::remove(HostId host, const std::string& cause) {
  if (placement_.find(host) == nullptr) return;
  orders_.emplace_back(HostLost{*placement_.find(host), cause});
  bool counts = placement_.usable(host);
  placement_.remove(host, orders_);
  quarrels_.forget(host);
  drains_.forget(host);
  petitions_.end_drain(host, "it " + cause, orders_);
  for (const Rank rank : all_ranks(layout_.sites.size())) {
    // It may have been placed there by this very entry.
    const Placement::Seat& seat = placement_.seat(rank);
    if (seat.host == host && !seat.removed) roster_.note_host(rank, host);
  }
  roster_.lose_host(host);
  for (const Rank rank : all_ranks(layout_.sites.size())) {
    if (placement_.seat(rank).host == host)
      feed(Lost{
          rank,
          {Loss::killed, "was lost with its host, which " + cause, std::exchange(counts, false)}});
  }
  // A new tenure keeps what is still on its way apart from what another host sends.
  const auto is_cut_off = [&](const Berthing& seat) {
    return seat.homeless && !seat.removed && seat.source == host;
  };
  for (const Rank rank : placement_.where(is_cut_off))
    feed(Lost{rank, {Loss::killed, "lost the host that was sending its state", false}, true});
  fences_.lose_host(host);
}

void Ledger::feed(const Event& event) {
  for (Effect& effect : controller_.step(now_, event)) {
    // What the controller cannot know.
    if (auto* install = std::get_if<Install>(&effect))
      install->repair.layout = layout_ = placement_.layout();
    if (auto* execute = std::get_if<Execute>(&effect)) executions_.assign(*execute, placement_);
    if (auto* offer = std::get_if<Offer>(&effect)) offer->host = adviser_;
    orders_.emplace_back(effect);
    std::visit([this](const auto& order) { this->follow(order); }, std::as_const(effect));
  }
}

void Ledger::retire(Rank rank, const std::string& cause, bool clean) {
  fences_.lose(rank, {ErrorKind::peer_failed, controller_.view().name(rank) + " " + cause, {rank}},
               clean);
  placement_.note_removed(rank);
  table_.forget(rank);
  inquiries_.excuse(rank);
}

void Ledger::follow(const Remove& order) {
  retire(order.rank, order.fault.cause, order.expected);
  if (const Placement::Seat& seat = placement_.seat(order.rank); seat.host == HostId{})
    roster_.note_exit(order.rank, seat.tenure, 0, 1);  // It never had a process.
  if (order.expected) return;
  const std::string account = name(order.rank, order.holder) + " " + order.fault.cause;
  roster_.note_fault(order.rank, account);
  chronicle_.note(account);
}

void Ledger::follow(const Replace& order) {
  placement_.replace(now_, order.rank, orders_);
  roster_.seat(order.rank, placement_.seat(order.rank).tenure);
}

void Ledger::follow(const Dismiss& order) {
  retire(order.rank, "was lost, and its repair was called off", false);
  roster_.unseat(order.rank);
}

void Ledger::follow(const Drop& order) {
  placement_.drop(order.rank, orders_);
  roster_.drop(order.rank);
  fences_.drop(order.rank);
}

void Ledger::follow(const Install& /*order*/) {
  table_.allow_waits();
  fences_.resume();
}

void Ledger::follow(const Granted& order) {
  if (order.wish == Wish::migrate) placement_.forget_earmarks();
  // Hosts may have had room for some of the ranks, or have arrived meanwhile.
  if (drains_.hear(order) && order.wish == Wish::shrink) vacancies_.note_room();
  petitions_.hear(order, terms_.routine.checkpoint_dir, orders_);
}

void Ledger::follow(const Denied& order) {
  if (order.wish == Wish::migrate) placement_.forget_earmarks();
  drains_.hear(order);
  petitions_.hear(order, orders_);
}

void Ledger::follow(const Unrepaired& order) {
  answer(table_.fail_waits(order.cause));
  if (order.gave_up) roster_.note_giving_up(order.cause.text);
  if (order.resumable) {
    roster_.note_dump(fmt::format("{}; to resume it, run it again with --checkpoint-dir '{}'",
                                  order.cause.text, terms_.routine.checkpoint_dir));
  }
}

void Ledger::answer(const std::vector<store::Reply>& replies) {
  for (const store::Reply& reply : replies)
    orders_.emplace_back(Effect(Send{reply.to, reply.answer}));
}

}  // namespace standfast::recovery
