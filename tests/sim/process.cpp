#include "sim/process.hpp"

#include <algorithm>
#include <utility>

#include "base/overloaded.hpp"
#include "base/text.hpp"
#include "wire/codec.hpp"

namespace standfast::sim {

Process::Process(engine::Place place, Duration timeout, std::size_t chunk_bytes, os::Fd vault,
                 std::optional<transport::Board> board, const Program& program, const Instant& now)
    : place_(place),
      timeout_(timeout),
      chunk_bytes_(chunk_bytes),
      replacement_(!board),
      now_(now),
      vault_(std::move(vault), courier()),
      fiber_([this, &program] {
        program(*this);
        leave();
      }) {
  add(all_ranks(place.size), "world");
  if (board) world().engine.install(kFirstWorld, *board);
}

End& Process::add(std::vector<Rank> members, std::string name) {
  const engine::Place place{rank_at(std::ranges::find(members, place_.rank) - members.begin()),
                            members.size()};
  return ends.emplace_back(
      engine::Scope{std::move(name), std::move(members), place, timeout_, &log,
                    [this](const wire::FromRank& message) { tell_controller(message); }},
      engine::Settings{[this](auto callback) { callbacks.push_back(std::move(callback)); },
                       chunk_bytes_});
}

End& Process::attach(std::uint64_t key, std::vector<Rank> members, bool survivors_only) {
  tell_controller(wire::Attach{0, key, std::move(members), survivors_only});
  await([this, before = ends.size()] { return ends.size() > before; });
  return ends.back();
}

state::Vault::Courier Process::courier() {
  return {[this](std::size_t offset, std::size_t size) {
            if (deposits) tell_controller(wire::Deposit{offset, size});
          },
          [this] { return deposits ? await_reply(deposited_) : Status(); }};
}

Status Process::await_reply(int& replies) {
  await([&replies] { return replies > 0; });
  --replies;
  return {};
}

void Process::leave() {
  wire::Leave leave{{}, failure_};
  for (End& end : ends)
    leave.progress.push_back(end.engine.close({ErrorKind::aborted, "left", {}}));
  tell_controller(leave);
}

Status Process::run(End& group, const Call& call) {
  engine::Operation operation(wire::kind_of(call.kind), call, group.scope.place);
  start(group, operation);
  return wait(operation);
}

Status Process::run(engine::Operation& operation) {
  start(world(), operation);
  return wait(operation);
}

void Process::start(End& group, engine::Operation& operation) {
  group.engine.submit(operation);
  group.stirred = true;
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

Status Process::alert_controller(const wire::FromRank& message) {
  tell_controller(message);
  return await_reply(noted_);
}

Result<state::Order> Process::await_order() {
  await([this] { return !mailbox_.empty(); });
  Result<state::Order> order = std::move(mailbox_.front());
  mailbox_.pop_front();
  return order;
}

std::future<Status> Process::in_background(std::function<Status()> work) {
  std::promise<Status> outcome;
  outcome.set_value(work());
  return outcome.get_future();
}

wire::Harm Process::reach(wire::Point point, Step step) {
  pause();
  return trap ? trap(point, step) : wire::Harm::none;
}

void Process::stir() {
  for (End& end : ends) end.stirred = true;
}

void Process::call_back() {
  callbacks.front()->run();
  callbacks.pop_front();
  stir();
}

engine::Engine* Process::engine_of(GroupId group) {
  const auto end =
      std::ranges::find(ends, group, [](const End& each) { return each.engine.group(); });
  if (end == ends.end()) throw std::logic_error("news of a group that the process is not in");
  return &end->engine;
}

void Process::take_order() {
  const Order order = std::move(orders.front());
  orders.pop_front();
  std::visit(
      Overloaded{
          [&](const wire::Stop& stop) {
            tell_controller(wire::Report{engine_of(stop.group)->stop()});
          },
          [&](const wire::Verdict& verdict) { engine_of(verdict.group)->settle(verdict); },
          [&](const wire::Muster& muster) { engine_of(muster.group)->answer(muster); },
          [&](const wire::Absentees& absentees) { engine_of(absentees.group)->hear(absentees); },
          [&](const wire::Granted& granted) {
            engine::Engine& engine = add(granted.members, name_ranks(granted.members)).engine;
            engine.install(granted.group, order.board.value());
            if (granted.stopped) engine.stop();
          },
          [&](const wire::Repair& repair) {
            world().engine.install(repair.world, order.board.value(), repair.members);
            mailbox_.emplace_back(state::Order(repair));
          },
          [&](const wire::Command& command) { mailbox_.emplace_back(state::Order(command)); },
          [&](const wire::Hold&) { hold_ = true; }, [&](const wire::Noted&) { ++noted_; },
          [&](const wire::Refusal& refusal) {
            mailbox_.emplace_back(wire::to_error(refusal.failure));
          },
          [&](const wire::Deposited&) { ++deposited_; }, [](const auto&) {}},
      wire::decode<wire::ToRank>(order.message).value());
}

}  // namespace standfast::sim
