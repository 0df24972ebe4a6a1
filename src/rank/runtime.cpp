#include "rank/runtime.hpp"

#include <functional>
#include <new>
#include <utility>

#include "base/limits.hpp"
#include "base/try.hpp"
#include "os/system.hpp"
#include "rank/store_client.hpp"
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

}  // namespace

Runtime::Runtime(Admission& admission, std::unique_ptr<Transports> transports,
                 std::optional<transport::Board> board, const InitOptions& options)
    : replacement_(admission.welcome.replacement),
      forks_at_start_(os::fork_count()),
      link_(admission.link),
      transports_(std::move(transports)),
      vault_(std::move(admission.vault), admission.welcome.deposits
                                             ? std::bind_front(&Runtime::deposit, this)
                                             : state::Vault::Deposit()),
      interrupted_(options.interrupted),
      mailbox_(options.interrupted),
      store_(std::make_unique<StoreClient>(*link_, admission.welcome.layout, options.interrupted)),
      setup_(vault_, replacement_),
      traps_(admission.welcome.traps),
      groups_(admission.welcome, {admission.welcome.crowded, options.interrupted}, *link_, mailbox_,
              setup_, *transports_) {
  if (board) groups_.world()->install(kFirstWorld, std::move(*board), admission.welcome.stopped);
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
    warn(engine::name_operation(operation.traits().name, operation.sequence, station.scope.name) +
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
}

Result<wire::Answer> Runtime::ask(wire::Query query, Duration timeout) {
  if (forked()) return forked_error();
  const std::uint64_t id = query.id = ++queries_;
  tell_controller(query);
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
  tell_controller(
      wire::Leave{std::move(progress), std::string(failure->substr(0, limits::kCauseBytes))});
}

std::vector<wire::Progress> Runtime::fail_all(const Error& cause) {
  mailbox_.close(cause);
  store_->close(cause);
  return groups_.close(wire::to_failure(cause));
}

void Runtime::linger() {
  // By now there may be no interpreter left to ask about signals.
  if (!forked()) transports_->linger(std::nullopt, timeout(), {});
}

void Runtime::tell_controller(const wire::FromRank& message) {
  if (!forked()) link_->send(message);
}

Result<wire::Repair> Runtime::await_repair() {
  // The controller bounds this wait, and the heartbeat bounds the wait for the controller.
  const Result<wire::ToRank> order = mailbox_.take(is_one_of<wire::Repair, wire::Refusal>);
  SF_TRY(order);
  if (const auto* refusal = std::get_if<wire::Refusal>(&order.value()))
    return wire::to_error(refusal->failure);
  SF_TRY(groups_.revive());
  return std::get<wire::Repair>(order.value());
}

Status Runtime::end_setup() {
  if (setup_.over()) return Error(ErrorKind::invalid_argument, "a job has only one protected loop");
  const state::Recorder finished = setup_.end();
  for (const std::shared_ptr<Station>& station : groups_.all()) station->mark_keys();
  if (replacement_) return {};
  if (finished.record().overflowed)
    warn("no lost rank can be replaced: " + state::explain_overflow());
  return vault_.save_record(wire::encode(finished.record()));
}

Status Runtime::deposit(std::size_t offset, std::size_t size) {
  if (forked()) return forked_error();
  tell_controller(wire::Deposit{offset, size});
  SF_TRY(mailbox_.insist(is_one_of<wire::Deposited>));  // A buddy that never answers is soon lost.
  return {};
}

void Runtime::reach(wire::Point point, Step step) {
  if (traps_.any()) spring_traps(point, step);
}

void Runtime::spring_traps(wire::Point point, std::optional<Step> step) {
  for (const wire::Trapped& trap : traps_.spring(point, step)) {
    tell_controller(trap);
    static_cast<void>(mailbox_.take(is_one_of<wire::Release>));
  }
}

void Runtime::warn(std::string_view text) { warn_from(place().rank, text); }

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
  } else if (is_one_of<wire::Refusal, wire::Release, wire::Deposited, wire::Answer>(
                 delivery.message)) {
    mailbox_.put(std::move(delivery.message));
  } else {
    groups_.receive(std::move(delivery));
  }
}

void Runtime::install(const wire::Repair& repair, const std::vector<os::Fd>& files) {
  const os::Fd none;
  const Result<transport::Board> board = transports_->board(
      repair.world, groups_.world()->scope.members, files.empty() ? none : files.front());
  if (!board.ok()) {
    leave("could not take part in the repair: " + board.error().message());
    return;
  }
  groups_.world()->install(repair.world, board.value(), false);
  mailbox_.put(repair);
}

}  // namespace standfast::rank
