#include "sim/process.hpp"

#include <utility>

#include "base/overloaded.hpp"
#include "wire/codec.hpp"

namespace standfast::sim {

Process::Process(engine::Settings settings, os::Fd vault, std::optional<transport::Board> board,
                 const Program& program, const Instant& now)
    : place_(settings.place),
      replacement_(!board),
      now_(now),
      engine_(settings),
      vault_(std::move(vault)),
      fiber_([this, &program] {
        program(*this);
        tell_controller(wire::Leave{engine_.close({ErrorKind::aborted, "left", {}}), failure_});
      }) {
  if (board) engine_.install(ViewId{1}, *board);
}

Status Process::run(const Call& call) {
  engine::Operation operation(wire::kind_of(call.kind), call, place_);
  return run(operation);
}

Status Process::run(engine::Operation& operation) {
  start(operation);
  return wait(operation);
}

void Process::start(engine::Operation& operation) {
  engine_.submit(operation);
  stir();
}

Status Process::wait(engine::Operation& operation) {
  await([&] { return operation.is_done(); });
  return operation.status;
}

void Process::pause(Duration time) {
  await([this, until = now_ + time] { return now_ >= until; });
}

void Process::await(std::function<bool()> condition) {
  awaited_ = std::move(condition);
  fiber_.yield();
  awaited_ = nullptr;
}

void Process::tell_controller(const wire::FromRank& message) {
  sent.push_back(wire::encode(message));
}

Result<wire::Repair> Process::await_repair() {
  await([&] { return repair_.has_value(); });
  return *std::exchange(repair_, std::nullopt);
}

void Process::take_order() {
  const Order order = std::move(orders.front());
  orders.pop_front();
  std::visit(
      Overloaded{[&](const wire::Stop&) { tell_controller(wire::Report{engine_.stop()}); },
                 [&](const wire::Verdict& verdict) { engine_.settle(verdict); },
                 [&](const wire::Repair& repair) {
                   engine_.install(repair.view, order.board.value());
                   repair_ = repair;
                 },
                 [&](const wire::Refusal& refusal) { repair_ = wire::to_error(refusal.failure); },
                 [](const auto&) {}},
      wire::decode<wire::ToRank>(order.message).value());
}

void Process::check_deadlines() {
  if (const auto complaint = engine_.check_deadlines(now_)) tell_controller(*complaint);
}

}  // namespace standfast::sim
