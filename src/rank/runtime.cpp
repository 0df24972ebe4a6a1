#include "rank/runtime.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <utility>

#include "base/limits.hpp"
#include "base/overloaded.hpp"
#include "base/try.hpp"
#include "os/system.hpp"
#include "transport/shm/board.hpp"
#include "wire/codec.hpp"

namespace standfast::rank {
namespace {

Error forked_error() {
  return {ErrorKind::invalid_argument,
          "this process is a forked child of a rank, and only the rank may use the job"};
}

wire::Record read_record(const state::Vault& vault) {
  Result<wire::Record> record = wire::decode<wire::Record>(vault.load_record().value_or(Bytes()));
  return record.ok() ? std::move(record).value() : wire::Record{};
}

template <typename... Messages>
bool is_one_of(const wire::ToRank& message) {
  return (std::holds_alternative<Messages>(message) || ...);
}

}  // namespace

Runtime::Runtime(Admission& admission, const InitOptions& options)
    : place_{admission.welcome.rank, admission.welcome.size},
      replacement_(admission.welcome.replacement),
      timeout_(admission.welcome.timeout),
      forks_at_start_(os::fork_count()),
      vault_(std::move(admission.vault)),
      mailbox_(options.interrupted),
      replaying_(replacement_),
      traps_(admission.welcome.traps),
      driver_({place_, timeout_}, admission.welcome.crowded,
              {[this](const wire::Complaint& complaint) { tell_controller(complaint); },
               options.interrupted}),
      link_(admission.link) {
  if (replacement_) replayer_.emplace(read_record(vault_));
  driver_.with_engine([&](engine::Engine& engine) {
    if (!admission.board) return;
    engine.install(ViewId{1}, *admission.board);
    if (link_) engine.witness([this](const engine::Operation& done) { recorder_.note(done); });
  });
  if (link_) link_->listen([this](Delivery delivery) { receive(std::move(delivery)); });
}

Runtime::~Runtime() {
  if (link_) link_->close();  // Its thread uses every member.
}

bool Runtime::forked() const { return os::fork_count() != forks_at_start_; }

Status Runtime::run(engine::Operation& operation) {
  if (traps_.any() || replaying_ || forked()) [[unlikely]] {
    start(operation);
    wait(operation);
  } else {
    driver_.run(operation);
  }
  return std::move(operation.status);
}

void Runtime::start(engine::Operation& operation) {
  if (answer_locally(operation)) return;
  driver_.start(operation);
  const wire::Kind kind = operation.signature.kind;
  if (traps_.any() && (kind < wire::Kind::open || kind == wire::Kind::commit)) {
    spring_traps(wire::Point::collective, std::nullopt);
  }
}

bool Runtime::wait(engine::Operation& operation, std::optional<Duration> limit) {
  if (!operation.is_done() && forked()) return answer_locally(operation);
  driver_.wait(operation, limit);
  return operation.is_done();
}

bool Runtime::answer_locally(engine::Operation& operation) {
  if (forked()) {
    operation.status = forked_error();
  } else if (replaying_) {
    const std::scoped_lock lock(mutex_);
    if (!replayer_) return false;
    operation.status = replayer_->replay(operation);
  } else {
    return false;
  }
  operation.done = true;
  return true;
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
  const Error cause(ErrorKind::aborted, "this process has left the job");
  mailbox_.close(cause);
  driver_.with_engine([&](engine::Engine& engine) {
    const wire::Progress progress = engine.close(wire::to_failure(cause));
    if (failure)
      tell_controller(wire::Leave{progress, std::string(failure->substr(0, limits::kCauseBytes))});
  });
}

void Runtime::tell_controller(const wire::FromRank& message) {
  if (forked()) return;
  if (link_) {
    link_->send(message);
  } else if (const auto* query = std::get_if<wire::Query>(&message)) {
    const std::scoped_lock lock(mutex_);
    for (store::Reply& reply : own_table_.serve(place_.rank, *query)) mailbox_.put(reply.answer);
  }
}

Result<wire::Repair> Runtime::await_repair() {
  // The controller bounds this wait, and the heartbeat bounds the wait for the controller.
  const Result<wire::ToRank> order = mailbox_.take(is_one_of<wire::Repair, wire::Refusal>);
  SF_TRY(order);
  if (const auto* repair = std::get_if<wire::Repair>(&order.value())) return *repair;
  return wire::to_error(std::get<wire::Refusal>(order.value()).failure);
}

Status Runtime::end_setup() {
  {
    const std::scoped_lock lock(mutex_);
    if (!std::exchange(in_setup_, false)) {
      return Error(ErrorKind::invalid_argument, "a job has only one protected loop");
    }
    replayer_.reset();
    replaying_ = false;
  }
  if (replacement_) return {};
  driver_.with_engine([](engine::Engine& engine) { engine.witness(nullptr); });
  const state::Recorder finished = std::exchange(recorder_, {});
  if (finished.record().overflowed)
    warn("no lost rank can be replaced: " + state::explain_overflow());
  return vault_.save_record(wire::encode(finished.record()));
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

void Runtime::warn(std::string_view text) {
  const auto line = fmt::format("standfast: warning from rank {}: {}\n", number(place_.rank), text);
  static_cast<void>(os::write_all(STDERR_FILENO, line));
}

void Runtime::receive(Delivery delivery) {
  std::visit(
      Overloaded{[&](const wire::Stop&) {
                   driver_.with_engine([&](engine::Engine& engine) {
                     tell_controller(wire::Report{engine.stop()});
                   });
                 },
                 [&](const wire::Verdict& verdict) {
                   driver_.with_engine([&](engine::Engine& engine) { engine.settle(verdict); });
                 },
                 [&](const wire::Repair& repair) { install(repair, delivery.files); },
                 [&](const auto& reply) { mailbox_.put(reply); }},
      delivery.message);
}

void Runtime::install(const wire::Repair& repair, const std::vector<os::Fd>& files) {
  const os::Fd none;
  const Result<transport::Board> board =
      transport::shm::attach_board(files.empty() ? none : files.front(), place_.size);
  if (!board.ok()) {
    leave("could not take part in the repair: " + board.error().message());
    return;
  }
  driver_.with_engine([&](engine::Engine& engine) { engine.install(repair.view, board.value()); });
  mailbox_.put(repair);
}

}  // namespace standfast::rank
