#include "sim/company.hpp"

namespace standfast::sim {
namespace {

namespace entry = recovery::entry;

constexpr int kFirstPid = 100'000;
constexpr int kKilled = 137;
constexpr Sequence kCompleted{5000};
constexpr std::size_t kOutcomeBytes = 8;  // The last collective reduced one number, unconfirmed.

int pid_of(entry::Who who) {
  return kFirstPid * static_cast<int>(number(who.tenure) + 1) + number(who.rank);
}

template <typename Visitor>
auto visit_order(const Visitor& visitor, const recovery::Order& order) {
  const auto* effect = std::get_if<recovery::Effect>(&order);
  return effect != nullptr ? std::visit(visitor, *effect) : std::visit(visitor, order);
}

}  // namespace

std::optional<Rank> Company::subject_of(const recovery::Order& order) {
  const auto subject = [](const auto& each) -> std::optional<Rank> {
    if constexpr (requires { each.rank; }) {
      return each.rank;
    } else if constexpr (requires { each.who; }) {
      return each.who.rank;
    } else {
      return std::nullopt;
    }
  };
  return visit_order(subject, order);
}

Company::Company(const std::vector<Rank>& ranks) {
  for (const Rank rank : ranks) tenures_.emplace(rank, Tenure{});
}

void Company::act(const recovery::Order& order) {
  if (const std::optional<Rank> rank = subject_of(order); rank && !tenures_.contains(*rank)) return;
  visit_order([this](const auto& each) { this->apply(each); }, order);
}

void Company::open_loop() {
  for (const auto& [rank, tenure] : tenures_) say(rank, wire::Opened{.sets = {{.name = "model"}}});
}

void Company::kill(Rank rank) {
  entries_.emplace_back(
      entry::Lost{who(rank), {membership::Loss::killed, "was killed by SIGKILL"}});
}

void Company::say(Rank rank, wire::FromRank message) {
  entries_.emplace_back(entry::Said{who(rank), std::move(message)});
}

void Company::apply(const recovery::Place& order) {
  tenures_.at(order.who.rank) = order.who.tenure;
  entries_.emplace_back(entry::Started{order.who, pid_of(order.who)});
  entries_.emplace_back(entry::Joined{order.who, pid_of(order.who)});
}

void Company::apply(const recovery::Guard& order) {
  entries_.emplace_back(entry::Copied{order.who.rank, order.buddy});
}

void Company::apply(const recovery::Greet& order) {
  ++greetings_;
  if (who(order.rank).tenure != Tenure{}) say(order.rank, wire::Ready{.kept = {.own = {kStep}}});
}

void Company::apply(const recovery::Send& order) {
  if (const auto* stop = std::get_if<wire::Stop>(&order.message)) {
    say(order.rank, wire::Report{{stop->group, kCompleted, kCompleted,
                                  wire::Outcome{Bytes(kOutcomeBytes), std::nullopt}}});
  } else if (std::holds_alternative<wire::Verdict>(order.message)) {
    say(order.rank, wire::Ready{kStep, {.own = {Step{number(kStep) - 1}, kStep}}});
  } else if (const auto* command = std::get_if<wire::Command>(&order.message)) {
    say(order.rank, wire::Done{command->view, command->task});
  }
}

void Company::apply(const recovery::Remove& order) {
  entries_.emplace_back(entry::Exited{who(order.rank), order.holder.pid, kKilled});
}

void Company::apply(const recovery::Install& order) {
  for (const auto& [rank, tenure] : tenures_)
    say(rank, wire::Committed{order.repair.view, order.repair.plan.stamp.step});
}

}  // namespace standfast::sim
