#include "sim/job.hpp"

#include <algorithm>
#include <utility>

#include "base/overloaded.hpp"
#include "os/memory.hpp"
#include "state/estate.hpp"
#include "wire/codec.hpp"

namespace standfast::sim {

using membership::Loss;

Job::Job(Setup setup, Program program)
    : Stage(setup.seed, setup.burst),
      setup_(std::move(setup)),
      program_(std::move(program)),
      controller_(setup_.ranks, {.decision_deadline = 2 * kHeartbeatTimeout,
                                 .arrival_deadline = kTimeout,
                                 .max_restarts = setup_.max_restarts,
                                 .min_ranks = setup_.min_ranks,
                                 .orchestrator_timeout = kOrchestratorTimeout}) {
  network(kFirstWorld, all_ranks(setup_.ranks));
  while (seats_.size() < setup_.ranks) seats_.push_back({os::make_memory_file("vault", 0).value()});
  for (std::size_t rank = 0; rank < setup_.ranks; ++rank) start(rank_at(rank), false);
  if (setup_.orchestrator) feed(recovery::Advised{true});
}

void Job::start(Rank rank, bool replacement) {
  Seat& seat = seats_[index_of(rank)];
  seat = {std::move(seat.vault)};
  seat.process = std::make_unique<Process>(
      engine::Place{rank, setup_.ranks}, kTimeout, setup_.chunk_bytes, seat.vault.duplicate(),
      replacement ? std::nullopt : std::optional(networks_.at(kFirstWorld).board(rank)), program_,
      now());
  seat.process->routine = setup_.routine;
  feed(recovery::Seated{rank, {"sim", ++processes_}});
}

bool Job::ended() const {
  return std::ranges::all_of(seats_, &Seat::removed) && errands_.empty() && !controller_.waiting();
}

void Job::gather() {
  for (std::size_t rank = 0; rank < setup_.ranks; ++rank) gather_for(rank_at(rank));
  offer(!errands_.empty(), kSlow, [this] {
    const std::function<void()> errand = std::move(errands_.front());
    errands_.pop_front();
    errand();
  });
}

void Job::gather_for(Rank rank) {
  Seat& seat = seats_[index_of(rank)];
  Process& process = *seat.process;
  for (Network* live : live_networks_) {
    for (Network::Link& link : live->links_from(rank)) {
      if (!link.frames.empty()) offer_delivery(link, seats_[index_of(link.to)].process.get());
    }
  }
  if (seat.removed) return;

  offer(seat.health == Health::starting, kSlow, [this, rank] {
    seats_[index_of(rank)].health = Health::running;
    Process& joining = *seats_[index_of(rank)].process;
    if (!controller_.running() && !joining.replacement()) joining.world().engine.stop();
    feed(recovery::Joined{rank});
  });
  offer(!process.sent.empty(), kSlow, [this, rank] { hear(rank); });
  offer(seat.health == Health::dead && process.sent.empty(), kSlow,
        [this, rank] { feed(recovery::Lost{rank, {Loss::killed, "was killed"}}); });
  if (seat.health == Health::running) offer_work(process, [this, rank] { end(rank); });
}

void Job::hear(Rank rank) {
  std::deque<Bytes>& sent = seats_[index_of(rank)].process->sent;
  recovery::Heard heard{rank, wire::decode<wire::FromRank>(sent.front()).value()};
  sent.pop_front();
  if (const auto* late = std::get_if<wire::Late>(&heard.message)) {
    for (const Rank absent : late->absent)
      heard.activities.push_back(seats_[index_of(absent)].process->log.activity());
  }
  feed(heard);
}

Network& Job::network(GroupId group, const std::vector<Rank>& members) {
  const auto [entry, made] = networks_.try_emplace(group, members, random(), setup_.radix);
  if (made) live_networks_.push_back(&entry->second);
  return entry->second;
}

void Job::kill(Rank rank) {
  Seat& seat = seats_[index_of(rank)];
  if (seat.health == Health::dead) return;
  seat.process->sent.resize(random()() % (seat.process->sent.size() + 1));
  end(rank);
}

void Job::freeze(Rank rank) {
  Seat& seat = seats_[index_of(rank)];
  if (seat.health != Health::dead) seat.health = Health::frozen;
}

void Job::evict(Rank rank) {
  homeless_.insert(rank);
  kill(rank);
}

void Job::wish(const recovery::Wished& wished) {
  if (wished.wish == recovery::Wish::grow) {
    for (const Rank rank : wished.ranks) homeless_.erase(rank);
  }
  feed(wished);
}

void Job::end(Rank rank) {
  seats_[index_of(rank)].health = Health::dead;
  for (Network* live : live_networks_) live->lose_sender(rank, random());
}

void Job::tick() {
  for (std::size_t index = 0; index < setup_.ranks; ++index) {
    Seat& seat = seats_[index];
    if (seat.health == Health::running) {
      ++seat.beats;
      for (End& group : seat.process->ends) group.engine.check_deadlines(now());
    }
    if (!seat.removed && seat.detector.silent(now(), seat.beats)) {
      end(rank_at(index));
      feed(recovery::Lost{rank_at(index), {Loss::killed, "is frozen"}});
    }
  }
  feed(recovery::Tick{});
}

void Job::feed(const recovery::Event& event) {
  for (const recovery::Effect& effect : controller_.step(now(), event)) {
    effects_.push_back(effect);
    apply(effect);
  }
}

void Job::apply(const recovery::Effect& effect) {
  const auto remove = [&](Rank rank) {
    seats_[index_of(rank)].removed = true;
    end(rank);
  };
  std::visit(
      Overloaded{[&](const recovery::Send& order) { send(order.rank, order.message); },
                 [&](const recovery::Remove& order) { remove(order.rank); },
                 [&](const recovery::Dismiss& order) { remove(order.rank); },
                 [&](const recovery::Replace& order) { replace(order.rank); },
                 [&](const recovery::Execute& order) { execute(order); },
                 [&](const recovery::Offer& offer) { consult(offer); },
                 [&](const recovery::Grant& order) {
                   send(order.rank, order.granted,
                        network(order.granted.group, order.granted.members).board(order.rank));
                 },
                 [&](const recovery::Dissolve& order) {
                   std::erase(live_networks_, &networks_.at(order.group));
                 },
                 [&](const recovery::Install& order) {
                   const std::vector<Rank>& ranks = order.repair.members;
                   for (const Rank rank : ranks)
                     send(rank, order.repair, network(order.repair.world, ranks).board(rank));
                 },
                 [](const auto&) {}},
      effect);
}

void Job::replace(Rank rank) {
  if (homeless_.contains(rank)) {
    errands_.emplace_back([this, rank] { feed(recovery::Vacant{{rank}}); });
  } else {
    start(rank, true);
  }
}

void Job::execute(const recovery::Execute& order) {
  errands_.emplace_back([this, order] {
    state::Vault vault(seats_[index_of(order.rank)].vault.duplicate());
    feed(recovery::Executed{order.rank,
                            state::execute(vault, order.rank, setup_.routine, order.command)});
  });
}

void Job::consult(const recovery::Offer& offer) {
  errands_.emplace_back([this, offer] {
    std::optional<recovery::Choice> choice = setup_.orchestrator(offer);
    if (!choice) return;
    choice->offer = offer.id;
    feed(*choice);
  });
}

void Job::send(Rank rank, wire::ToRank message, std::optional<transport::Board> board) {
  if (auto* verdict = std::get_if<wire::Verdict>(&message); verdict != nullptr && setup_.tamper) {
    setup_.tamper(rank, *verdict);
  }
  std::deque<Process::Order>& orders = seats_[index_of(rank)].process->orders;
  const int copies = std::holds_alternative<wire::Command>(message) ? setup_.command_copies : 1;
  orders.insert(orders.end(), static_cast<std::size_t>(copies),
                {wire::encode(message), std::move(board)});
}

}  // namespace standfast::sim
