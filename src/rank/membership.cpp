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

Status Membership::run(const Call& call) {
  engine::Operation operation(wire::kind_of(call.kind), call, place());
  Status status = runtime_->run(*station_, operation);
  outwait_function(operation);
  return status;
}

Work Membership::start(const Call& call) {
  std::unique_ptr<engine::Operation> operation;
  try {
    operation = std::make_unique<engine::Operation>(wire::kind_of(call.kind), call, place());
    operation->keep_label();
  } catch (const std::bad_alloc&) {
    return Work(
        run({.kind = call.kind, .refusal = "out of memory"}));  // It takes part all the same.
  }
  runtime_->start(*station_, *operation);
  return {shared_from_this(), std::move(operation)};
}

std::shared_ptr<Post> Membership::post_for(engine::Message& message) {
  const auto find = [&]() -> Result<std::shared_ptr<Post>> {
    if (runtime_->forked()) return Runtime::forked_error();
    if (runtime_->setup().replaying()) {
      return Error(ErrorKind::invalid_argument,
                   "a replacement cannot repeat a send or a receive from before the loop");
    }
    runtime_->reach(message.kind == wire::Kind::send ? wire::Point::send : wire::Point::recv);
    return runtime_->groups().post_of(*station_);
  };
  Result<std::shared_ptr<Post>> post = find();
  if (!post.ok()) {
    message.status = post.error();
  } else if (message.peer && index_of(*message.peer) >= post.value()->scope.place.size) {
    message.status =
        Error(ErrorKind::invalid_argument, "a repair renumbered the group during the call");
  } else {
    return std::move(post).value();
  }
  message.release();
  return nullptr;
}

Status Membership::run(engine::Message& message) {
  if (const std::shared_ptr<Post> post = post_for(message)) {
    post->driver.run(message, [&] { post->messenger.submit(message); });
  }
  return std::move(message.status);
}

Work Membership::start(std::unique_ptr<engine::Message> message) {
  if (const std::shared_ptr<Post> post = post_for(*message)) {
    post->driver.start([&] { post->messenger.submit(*message); });
  }
  return {shared_from_this(), std::move(message)};
}

bool Membership::look(engine::Message& probe) {
  if (const std::shared_ptr<Post> post = post_for(probe))
    post->driver.locked([&] { post->messenger.look(probe); });
  return probe.is_done();
}

bool Membership::cancel(engine::Message& message) {
  bool cancelled = false;
  if (const std::shared_ptr<Post> post = runtime_->forked() ? nullptr : station_->post()) {
    post->driver.locked([&] {
      cancelled = post->messenger.cancel(message, {ErrorKind::aborted, "it was cancelled", {}});
    });
  }
  return cancelled;
}

bool Membership::wait(engine::Task& task, std::optional<Duration> limit) {
  if (runtime_->forked()) {
    if (!task.is_done()) task.status = Runtime::forked_error();
    return true;
  }
  if (!wire::is_message(task.kind)) {
    station_->driver.wait(task, limit);
  } else if (const std::shared_ptr<Post> post = task.is_done() ? nullptr : station_->post()) {
    post->driver.wait(task, limit);
  }
  if (task.is_done()) outwait_function(task);
  return task.is_done();
}

bool Membership::test(const engine::Task& task) const {
  return runtime_->forked() || (task.is_done() && !lingers(task));
}

Result<std::shared_ptr<Membership>> Membership::derive(std::vector<Rank> members,
                                                       bool survivors_only, std::string name) {
  if (runtime_->forked()) return Runtime::forked_error();
  auto station =
      runtime_->groups().create(*station_, std::move(members), survivors_only, std::move(name));
  SF_TRY(station);
  return std::make_shared<Membership>(runtime_, std::move(station).value());
}

void Membership::abort(std::string deed) {
  if (!runtime_->forked())
    station_->driver.locked([&] { station_->engine.abort(std::move(deed)); });
}

}  // namespace standfast::rank
