#include "rank/runtime.hpp"

#include <new>
#include <system_error>
#include <utility>

#include "base/limits.hpp"
#include "base/try.hpp"
#include "os/system.hpp"
#include "rank/meter.hpp"
#include "rank/store_client.hpp"
#include "rank/waiting.hpp"
#include "rank/warning.hpp"
#include "wire/codec.hpp"

namespace standfast::rank {
namespace {

/// The others are to learn of a failure soon, even if a peer is slow to take its last messages.
constexpr Duration kLingerAfterFailure = std::chrono::seconds(1);

template <typename... Messages>
bool is_one_of(const wire::ToRank& message) {
  return (std::holds_alternative<Messages>(message) || ...);
}

state::Stepper::Seat seat_of(const wire::Welcome& welcome) {
  return {welcome.rank, welcome.layout.sites.size(), welcome.replacement, welcome.routine,
          count_neighbours(welcome)};
}

wire::Stack read_stack(const std::function<std::string()>& stack) {
  try {
    return {stack().substr(0, wire::Stack::kBytes)};
  } catch (const std::exception& problem) {
    return {std::string("Its stack cannot be read: ") + problem.what()};
  }
}

}  // namespace

Runtime::Runtime(Admission& admission, std::unique_ptr<Transports> transports,
                 std::optional<transport::Board> board, const InitOptions& options)
    : seat_(seat_of(admission.welcome)),
      forks_at_start_(os::fork_count()),
      link_(admission.link),
      transports_(std::move(transports)),
      vault_(std::move(admission.vault),
             admission.welcome.deposits ? courier() : state::Vault::Courier()),
      interrupted_(options.interrupted),
      stack_(options.stack),
      mailbox_(options.interrupted),
      store_(std::make_unique<StoreClient>(*link_, admission.welcome.layout, options.interrupted)),
      setup_(vault_, seat_.replacement),
      traps_(admission.welcome.traps),
      groups_(admission.welcome,
              {admission.welcome.crowded, options.interrupted, &link_->log().gauges}, *link_,
              mailbox_, setup_, *transports_) {
  if (board) {
    groups_.world()->install(kFirstWorld, std::move(*board), all_ranks(seat_.size),
                             admission.welcome.stopped);
  }
  Meter::show_waits_in(std::shared_ptr<wire::Gauges>(link_, &link_->log().gauges));
  link_->listen([this](Delivery delivery) { receive(std::move(delivery)); });
}

Runtime::~Runtime() { link_->close(); }  // Its thread uses every member.

bool Runtime::forked() const { return os::fork_count() != forks_at_start_; }

Error Runtime::forked_error() {
  return {ErrorKind::invalid_argument,
          "this process is a forked child of a rank, and only the rank may use the job"};
}

Status Runtime::run(Station& station, engine::Operation& operation) {
  if (traps_.any() || setup_.replaying() || forked() || operation.signature.refused) [[unlikely]] {
    start(station, operation);
    station.driver.wait(operation);
  } else {
    station.driver.run(operation, [&] { station.engine.submit(operation); });
  }
  return std::move(operation.status);
}

void Runtime::start(Station& station, engine::Operation& operation) {
  if (answer_locally(station, operation)) return;
  station.driver.start([&] { station.engine.submit(operation); });
  if (operation.signature.refused) warn_of_refusal(station, operation);
  if (operation.kind < wire::Kind::open || operation.kind == wire::Kind::commit)
    reach(wire::Point::collective);
}

void Runtime::warn_of_refusal(const Station& station, const engine::Operation& operation) {
  try {
    warn(engine::name_operation(operation.traits().name, operation.sequence, station.name) +
         " could not be set up: " + operation.refusal);
  } catch (const std::bad_alloc&) {
    // The operation is in flight, and must be waited for. Its error tells the cause too.
  }
}

bool Runtime::answer_locally(const Station& station, engine::Operation& operation) {
  std::optional<Status> answer;
  if (forked()) {
    answer = forked_error();
  } else if (setup_.replaying()) {
    answer = setup_.replay(station.key, operation);
  }
  if (!answer) return false;
  operation.status = *answer;
  operation.release();
  return true;
}

void Runtime::flush() {
  if (forked()) return;
  for (const std::shared_ptr<Station>& station : groups_.all()) {
    if (station != groups_.world()) station->driver.wait_until_idle();
  }
  const Status flushed = groups_.flush(std::nullopt, std::nullopt);
  if (flushed.ok() || broken()) return;
  Station& world = *groups_.world();
  world.driver.locked([&] { world.engine.abort("could not vote: " + flushed.error().message()); });
}

Result<wire::Answer> Runtime::ask(wire::Query query, Duration timeout) {
  if (forked()) return forked_error();
  const std::uint64_t id = query.id = ++queries_;
  tell_controller(query);
  const Waiting waiting(link_->log().gauges, wire::Awaited::store);
  Result<wire::ToRank> reply = mailbox_.take(
      [id](const wire::ToRank& message) {
        const auto* answer = std::get_if<wire::Answer>(&message);
        return answer != nullptr && answer->id == id;
      },
      timeout);
  if (!reply.ok()) {
    tell_controller(wire::Query{.id = id, .verb = wire::Verb::forget});
    return reply.error();
  }
  auto& answer = std::get<wire::Answer>(reply.value());
  if (answer.failure) return wire::to_error(*answer.failure);
  return std::move(answer);
}

void Runtime::leave(std::optional<std::string_view> failure) {
  if (forked() || left_.exchange(true)) return;
  std::vector<wire::Progress> progress =
      fail_all({ErrorKind::aborted, "this process has left the job"});
  if (!failure) {
    // Peers may still lack each other's notices for a collective that this rank has completed.
    for (std::size_t index = 0; index < progress.size() && transports_->linked(); ++index)
      tell_controller(wire::Report{std::move(progress[index])});
    // The links are served until the end, or peers would find this rank unreachable.
    transports_->linger(std::nullopt, timeout(), interrupted_);
    return;
  }
  transports_->linger(std::nullopt, failure->empty() ? timeout() : kLingerAfterFailure,
                      interrupted_);
  transports_->close();
  // Together, the results of many groups could pass the limit on a message.
  std::erase_if(progress, [&](const wire::Progress& each) {
    const bool large = each.last && each.last->output.size() > transport::Notice::kDataBytes;
    if (large) tell_controller(wire::Report{each});
    return large;
  });
  tell_controller(
      wire::Leave{std::move(progress), std::string(failure->substr(0, limits::kCauseBytes))});
}

std::vector<wire::Progress> Runtime::fail_all(const Error& cause) {
  mailbox_.close(cause);
  store_->close(cause);
  return groups_.close(wire::to_failure(cause));
}

void Runtime::dismiss_callbacks() {
  if (forked()) return;
  groups_.dismiss_handlers();
  describer_.close();
}

void Runtime::linger() {
  // By now there may be no interpreter left to ask about signals.
  if (!forked()) transports_->linger(std::nullopt, timeout(), {});
}

void Runtime::tell_controller(const wire::FromRank& message) {
  if (!forked()) link_->send(message);
}

template <typename Reply>
Status Runtime::await_reply() {
  if (forked()) return forked_error();
  SF_TRY(mailbox_.insist(is_one_of<Reply>));
  return {};
}

Status Runtime::alert_controller(const wire::FromRank& message) {
  tell_controller(message);
  return await_reply<wire::Noted>();
}

Result<state::Order> Runtime::await_order() {
  // The controller bounds this wait, and the heartbeat bounds the wait for the controller.
  const Result<wire::ToRank> order = [&] {
    const Waiting waiting(link_->log().gauges, wire::Awaited::controller);
    return mailbox_.take(is_one_of<wire::Command, wire::Repair, wire::Refusal>);
  }();
  SF_TRY(order);
  if (const auto* refusal = std::get_if<wire::Refusal>(&order.value()))
    return wire::to_error(refusal->failure);
  if (const auto* command = std::get_if<wire::Command>(&order.value()))
    return state::Order(*command);
  stopwatch_.reach(std::get<wire::Repair>(order.value()).frontier);
  SF_TRY(groups_.revive());
  return state::Order(std::get<wire::Repair>(order.value()));
}

Status Runtime::end_setup() {
  if (setup_.over()) return Error(ErrorKind::invalid_argument, "a job has only one protected loop");
  const state::Recorder finished = setup_.end();
  for (const std::shared_ptr<Station>& station : groups_.all()) station->mark_keys();
  if (seat_.replacement) return {};
  if (finished.record().overflowed)
    warn("no lost rank can be replaced: " + state::explain_overflow());
  return vault_.save_record(wire::encode(finished.record()));
}

state::Vault::Courier Runtime::courier() {
  return {[this](std::size_t offset, std::size_t size) {
            tell_controller(wire::Deposit{offset, size});
          },
          // A buddy that never answers is soon lost.
          [this] { return await_reply<wire::Deposited>(); }};
}

std::future<Status> Runtime::in_background(std::function<Status()> work) {
  const auto task = std::make_shared<std::packaged_task<Status()>>(std::move(work));
  std::future<Status> outcome = task->get_future();
  try {
    writer_.post([task] { (*task)(); });
  } catch (const std::system_error&) {
    (*task)();  // No thread is to be had.
  }
  return outcome;
}

wire::Harm Runtime::reach(wire::Point point, Step step) {
  if (!traps_.any()) return wire::Harm::none;
  spring_traps(point, step);
  // Only between its own calls is the loop's thread free to touch the state.
  const bool in_loop = point == wire::Point::idle || point == wire::Point::update;
  return in_loop ? harm_.exchange(wire::Harm::none) : wire::Harm::none;
}

void Runtime::spring_traps(wire::Point point, std::optional<Step> step) {
  for (const wire::Trapped& trap : traps_.spring(point, step)) {
    const std::scoped_lock lock(trapped_);
    tell_controller(trap);
    // Only the user's threads may ask whether they are interrupted.
    const Result<wire::ToRank> release = point == wire::Point::checkpoint
                                             ? mailbox_.insist(is_one_of<wire::Release>)
                                             : mailbox_.take(is_one_of<wire::Release>);
    if (!release.ok()) continue;
    const wire::Harm harm = std::get<wire::Release>(release.value()).harm;
    if (harm != wire::Harm::none) harm_ = harm;
  }
}

void Runtime::warn(std::string_view text) { warn_from(rank(), text); }

void Runtime::receive(Delivery delivery) {
  const auto* refusal = std::get_if<wire::Refusal>(&delivery.message);
  if (refusal != nullptr && refusal->failure.kind == ErrorKind::excluded) {
    // Its agent has let it go: the process is another launcher's to end.
    if (!left_.exchange(true)) fail_all(wire::to_error(refusal->failure));
    transports_->close();
    return;
  }
  if (store_->receive(delivery.message)) return;
  transports_->prepare_for(delivery.message);
  if (const auto* repair = std::get_if<wire::Repair>(&delivery.message)) {
    install(*repair, delivery.files);
  } else if (is_one_of<wire::AskStack>(delivery.message)) {
    send_stack();
  } else if (is_one_of<wire::Hold>(delivery.message)) {
    hold_ = true;
  } else if (is_one_of<wire::Refusal, wire::Noted, wire::Command, wire::Release, wire::Deposited,
                       wire::Answer>(delivery.message)) {
    mailbox_.put(std::move(delivery.message));
  } else {
    groups_.receive(std::move(delivery));
  }
}

void Runtime::send_stack() {
  if (!stack_) {
    tell_controller(wire::Stack{});
    return;
  }
  try {
    describer_.post([this] { tell_controller(read_stack(stack_)); });
  } catch (const std::system_error&) {
    tell_controller(wire::Stack{});  // No thread is to be had.
  }
}

void Runtime::install(const wire::Repair& repair, const std::vector<os::Fd>& files) {
  const os::Fd none;
  const Result<transport::Board> board =
      transports_->board(repair.world, repair.members, files.empty() ? none : files.front());
  if (!board.ok()) {
    leave("could not take part in the repair: " + board.error().message());
    return;
  }
  groups_.world()->install(repair.world, board.value(), repair.members, false);
  mailbox_.put(repair);
}

}  // namespace standfast::rank
