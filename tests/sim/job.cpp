#include "sim/job.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "base/overloaded.hpp"
#include "os/memory.hpp"
#include "wire/codec.hpp"

namespace standfast::sim {
namespace {

using membership::Loss;

constexpr unsigned kUsual = 16;  // The weight of what a process does.
constexpr unsigned kSlow = 4;    // The weight of what goes through the agent.
constexpr Duration kLongestRun = 20 * kTimeout;

}  // namespace

Job::Job(Setup setup, Program program)
    : setup_(std::move(setup)),
      program_(std::move(program)),
      random_(setup_.seed),
      controller_(setup_.ranks, {2 * kHeartbeatTimeout, kTimeout, setup_.max_restarts}) {
  networks_.emplace_back(setup_.ranks, random_);
  while (seats_.size() < setup_.ranks) seats_.push_back({os::make_memory_file("vault", 0).value()});
  for (std::size_t rank = 0; rank < setup_.ranks; ++rank) start(rank_at(rank), false);
}

void Job::start(Rank rank, bool replacement) {
  Seat& seat = seats_[index_of(rank)];
  seat = {std::move(seat.vault)};
  seat.process = std::make_unique<Process>(
      engine::Settings{{rank, setup_.ranks}, kTimeout, setup_.chunk_bytes}, seat.vault.duplicate(),
      replacement ? std::nullopt : std::optional(networks_.back().board(rank)), program_, now_);
  feed(recovery::Seated{rank, {"sim", ++processes_}});
}

bool Job::step() {
  if (std::ranges::all_of(seats_, &Seat::removed)) return false;
  ++steps_;
  std::vector<Action> actions;
  for (std::size_t rank = 0; rank < setup_.ranks; ++rank) offer(rank_at(rank), actions);
  if (actions.empty()) {
    tick();  // Time passes only when nothing else can happen.
    return true;
  }
  std::uint64_t total = 0;
  for (const Action& action : actions) total += action.weight;
  std::uint64_t lot = random_() % total;
  auto chosen = actions.begin();
  while (lot >= chosen->weight) lot -= chosen++->weight;
  chosen->run();
  return true;
}

void Job::offer(Rank rank, std::vector<Action>& actions) {
  Seat& seat = seats_[index_of(rank)];
  Process& process = *seat.process;
  const auto add = [&](bool possible, unsigned weight, const auto& action) {
    if (possible) actions.push_back({weight, action});
  };
  for (Network::Link& link : networks_.back().links_from(rank)) {
    add(!link.frames.empty(), link.speed, [this, &link] {
      link.deliver();
      seats_[index_of(link.to)].process->stir();
    });
  }
  if (seat.removed) return;

  add(seat.health == Health::starting, kSlow, [this, rank] {
    seats_[index_of(rank)].health = Health::running;
    feed(recovery::Joined{rank});
  });
  add(!process.sent.empty(), kSlow, [this, rank] {
    std::deque<Bytes>& sent = seats_[index_of(rank)].process->sent;
    const wire::FromRank message = wire::decode<wire::FromRank>(sent.front()).value();
    sent.pop_front();
    feed(recovery::Heard{rank, message});
  });
  add(seat.health == Health::dead && process.sent.empty(), kSlow,
      [this, rank] { feed(recovery::Lost{rank, {Loss::killed, "was killed"}}); });
  if (seat.health != Health::running) return;

  add(!process.orders.empty(), kSlow, [&process] { process.take_order(); });
  add(process.can_poll(), kUsual, [&process] { process.poll(); });
  add(process.can_resume(), kUsual, [this, rank] {
    Process& resumed = *seats_[index_of(rank)].process;
    resumed.resume();
    if (resumed.finished()) end(rank);  // It exits at once, with frames still on their way.
  });
}

bool Job::run(std::size_t steps) {
  while (steps > 0 && step()) --steps;
  return steps == 0;
}

void Job::settle() {
  while (step()) {
    if (elapsed() > kLongestRun)
      throw std::runtime_error("the job hangs, with seed " + std::to_string(setup_.seed));
  }
}

void Job::kill(Rank rank) {
  Seat& seat = seats_[index_of(rank)];
  if (seat.health == Health::dead) return;
  seat.process->sent.resize(random_() % (seat.process->sent.size() + 1));
  end(rank);
}

void Job::freeze(Rank rank) {
  Seat& seat = seats_[index_of(rank)];
  if (seat.health != Health::dead) seat.health = Health::frozen;
}

void Job::end(Rank rank) {
  seats_[index_of(rank)].health = Health::dead;
  networks_.back().lose_sender(rank, random_);
}

void Job::tick() {
  now_ += membership::beat_interval(kHeartbeatTimeout);
  for (std::size_t index = 0; index < setup_.ranks; ++index) {
    Seat& seat = seats_[index];
    if (seat.health == Health::running) {
      ++seat.beats;
      seat.process->check_deadlines();
    }
    if (!seat.removed && seat.detector.silent(now_, seat.beats)) {
      end(rank_at(index));
      feed(recovery::Lost{rank_at(index), {Loss::killed, "is frozen"}});
    }
  }
  feed(recovery::Tick{});
}

void Job::feed(const recovery::Event& event) {
  for (const recovery::Effect& effect : controller_.step(now_, event)) {
    effects_.push_back(effect);
    apply(effect);
  }
}

void Job::apply(const recovery::Effect& effect) {
  const auto remove = [&](Rank rank) {
    seats_[index_of(rank)].removed = true;
    end(rank);
  };
  std::visit(Overloaded{[&](const recovery::Send& order) { send(order.rank, order.message); },
                        [&](const recovery::Remove& order) { remove(order.rank); },
                        [&](const recovery::Dismiss& order) { remove(order.rank); },
                        [&](const recovery::Replace& order) { start(order.rank, true); },
                        [&](const recovery::Install& order) {
                          const Network& network = networks_.emplace_back(setup_.ranks, random_);
                          for (std::size_t rank = 0; rank < setup_.ranks; ++rank) {
                            send(rank_at(rank), order.repair, network.board(rank_at(rank)));
                          }
                        },
                        [](const auto&) {}},
             effect);
}

void Job::send(Rank rank, wire::ToRank message, std::optional<transport::Board> board) {
  if (auto* verdict = std::get_if<wire::Verdict>(&message); verdict != nullptr && setup_.tamper) {
    setup_.tamper(rank, *verdict);
  }
  seats_[index_of(rank)].process->orders.push_back({wire::encode(message), std::move(board)});
}

}  // namespace standfast::sim
