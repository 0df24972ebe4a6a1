#include "rank/membership.hpp"

#include <new>
#include <thread>
#include <utility>

#include "base/try.hpp"

namespace standfast::rank {
namespace {

/// Whether a fault has ended a collective whose user's function is still running.
bool lingers(const engine::Task& task) {
  if (wire::is_message(task.kind)) return false;
  const auto& callback = static_cast<const engine::Operation&>(task).callback;
  return callback && callback->running();
}

void outwait_function(const engine::Task& task) {
  while (lingers(task)) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace

KeptCall::KeptCall(const Call& original)
    : call(original), label_(original.options.label), refusal_(original.refusal) {
  call.options.label = label_;
  call.refusal = refusal_;
  for (auto* table : {&call.input_parts.counts, &call.input_parts.offsets,
                      &call.output_parts.counts, &call.output_parts.offsets}) {
    *table = tables_.emplace_back(table->begin(), table->end());
  }
}

Membership::~Membership() {
  if (!runtime_->forked()) runtime_->groups().release(*station_);
}

Status Membership::run(const Call& call, const Ties& ties) {
  engine::Operation operation(wire::kind_of(call.kind), call, place());
  operation.ties = ties;
  Status status = runtime_->run(*station_, operation);
  outwait_function(operation);
  return status;
}

Work Membership::start(const Call& call, const Ties& ties) {
  std::unique_ptr<engine::Operation> operation;
  try {
    operation = std::make_unique<engine::Operation>(wire::kind_of(call.kind), call, place());
    operation->keep_label();
    operation->ties = ties;
  } catch (const std::bad_alloc&) {
    // It takes part all the same.
    return Work(run({.kind = call.kind, .refusal = "out of memory"}, ties));
  }
  runtime_->start(*station_, *operation);
  return {shared_from_this(), std::move(operation)};
}

bool Membership::open_post_for(engine::Message& message) {
  const auto open = [&]() -> Status {
    if (runtime_->forked()) return Runtime::forked_error();
    if (runtime_->setup().replaying()) return Setup::cannot_repeat();
    const bool outward = message.kind == wire::Kind::send || wire::is_write(message.kind);
    runtime_->reach(outward ? wire::Point::send : wire::Point::recv);
    return post()->is_open() ? Status() : runtime_->groups().open_post(*station_);
  };
  message.status = open();
  if (message.status.ok()) return true;
  message.release();
  return false;
}

Status Membership::run(engine::Message& message, const Ties& ties) {
  message.ties = ties;
  if (open_post_for(message)) post()->run(message);
  return std::move(message.status);
}

Work Membership::start(std::unique_ptr<engine::Message> message, const Ties& ties) {
  message->ties = ties;
  if (open_post_for(*message)) post()->start(*message);
  return {shared_from_this(), std::move(message)};
}

bool Membership::look(engine::Message& probe) {
  if (open_post_for(probe)) post()->look(probe);
  return probe.is_done();
}

bool Membership::cancel(engine::Message& message) {
  return !runtime_->forked() && post()->cancel(message);
}

bool Membership::wait(engine::Task& task, std::optional<Duration> limit) {
  if (runtime_->forked()) {
    if (!task.is_done()) task.status = Runtime::forked_error();
    return true;
  }
  driver_of(task).wait(task, limit);
  if (task.is_done()) outwait_function(task);
  return task.is_done();
}

bool Membership::done(const engine::Task& task) const {
  return runtime_->forked() || (task.is_done() && !lingers(task));
}

bool Membership::test(const engine::Task& task) const {
  if (wire::is_message(task.kind) && !task.is_done()) post()->help();
  return done(task);
}

void Membership::watch(engine::Task& task, std::function<void()> watcher) {
  if (done(task)) {
    watcher();
    return;
  }
  // A fault can end a collective while its function is running, and a wait outlasts that.
  if (!wire::is_message(task.kind) && static_cast<const engine::Operation&>(task).combine) {
    watcher = [&groups = runtime_->groups(), then = std::move(watcher)] {
      groups.after_functions(then);
    };
  }
  Driver& driver = driver_of(task);
  driver.locked([&] {
    if (task.is_done()) {
      watcher();
    } else {
      task.watchers.push_back(std::move(watcher));
    }
  });
  driver.stand_back();
}

Driver& Membership::driver_of(const engine::Task& task) const {
  return wire::is_message(task.kind) ? post()->driver : station_->driver;
}

Result<std::shared_ptr<Membership>> Membership::derive(std::vector<Rank> members,
                                                       bool survivors_only, std::string name) {
  if (runtime_->forked()) return Runtime::forked_error();
  auto station =
      runtime_->groups().create(*station_, std::move(members), survivors_only, std::move(name));
  SF_TRY(station);
  return std::make_shared<Membership>(runtime_, std::move(station).value());
}

Result<std::shared_ptr<Membership>> Membership::derive_context() {
  // By the first members, so that a replacement in a world that has shrunk finds the same key.
  auto context = derive(station_->first_members, false, station_->name + " (context)");
  SF_TRY(context);
  context.value()->station_->family = station_->family.load();
  SF_TRY(context.value()->serve());
  SF_TRY(serve());  // The context's windows can be reached through this group too.
  return context;
}

Status Membership::serve() {
  if (runtime_->forked()) return Runtime::forked_error();
  post()->serve();
  return runtime_->setup().replaying() ? Status() : runtime_->groups().open_post(*station_);
}

Status Membership::on_failure(Obituary::Handler handler) {
  SF_TRY(serve());
  station_->obituary.subscribe(std::move(handler));
  return {};
}

void Membership::abort(std::string deed) {
  if (!runtime_->forked())
    station_->driver.locked([&] { station_->engine.abort(std::move(deed)); });
}

}  // namespace standfast::rank
