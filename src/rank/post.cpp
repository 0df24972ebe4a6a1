#include "rank/post.hpp"

#include <utility>
#include <vector>

#include "os/system.hpp"

namespace standfast::rank {
namespace {

wire::Failure discarded() { return {ErrorKind::aborted, "a repair has discarded it", {}}; }

}  // namespace

Post::Post(const Manners& manners, engine::Exposures& windows, std::uint64_t home)
    : windows_(windows),
      home_(home),
      forks_at_start_(os::fork_count()),
      driver(*this, manners, Driver::Relief::lazy) {}

template <typename Use>
void Post::with_messenger(Use use) {
  driver.locked([&] {
    if (messenger_) use(*messenger_);
  });
}

void Post::open(engine::Scope scope, GroupId group, transport::Mail mail) {
  driver.locked([&] {
    scope_ = std::move(scope);
    messenger_ = std::make_unique<engine::Messenger>(scope_, group, std::move(mail), windows_);
    if (serving_) messenger_->serve();
    if (closed_) messenger_->close(*closed_);
    open_ = true;
  });
}

void Post::shut() {
  with_messenger([&](engine::Messenger& messenger) {
    messenger.close(discarded());
    messenger_.reset();
    open_ = false;
  });
}

void Post::close(const wire::Failure& cause) {
  driver.locked([&] {
    if (transport::Mirror* links = mirror()) links->flush();
    closed_ = cause;
    if (messenger_) messenger_->close(cause);
  });
  windows_.doom(home_, wire::to_error(cause));
}

void Post::serve() {
  serving_ = true;
  with_messenger([](engine::Messenger& messenger) { messenger.serve(); });
}

void Post::warn_windows() {
  with_messenger([&](const engine::Messenger& messenger) {
    if (const wire::Failure* cause = messenger.silence())
      windows_.doom(home_, wire::to_error(*cause));
  });
}

bool Post::admits(engine::Message& message) {
  if (messenger_) return true;
  message.status = wire::to_error(discarded());
  message.release();
  return false;
}

void Post::start(engine::Message& message) {
  const bool lengthy = message.input.size() + message.output.size() > engine::kWholeBytes;
  const bool triggered = message.triggered();
  driver.start([&] { submit(message); });
  if (lengthy || triggered) driver.stand_back();
}

void Post::look(engine::Message& probe) {
  driver.locked([&] {
    if (admits(probe)) messenger_->look(probe);
  });
}

bool Post::cancel(engine::Message& message) {
  bool cancelled = false;
  with_messenger([&](engine::Messenger& messenger) {
    cancelled = messenger.cancel(message, {ErrorKind::aborted, "it was cancelled", {}});
  });
  return cancelled;
}

void Post::depart(const wire::Departed& departure) {
  with_messenger([&](engine::Messenger& messenger) { messenger.depart(departure); });
  warn_windows();
}

void Post::expire(const wire::Overdue& overdue) {
  with_messenger([&](engine::Messenger& messenger) { messenger.expire(overdue); });
}

void Post::catch_up() {
  with_messenger([](engine::Messenger& messenger) { messenger.catch_up(); });
}

Status Post::flush(const engine::Shape& window, std::optional<Seconds> timeout) {
  if (!serving_) return {};
  std::vector<Rank> targets;
  engine::Place place;
  with_messenger([&](engine::Messenger& messenger) {
    targets = messenger.targets();
    place = scope_.place;
  });
  Status first;
  for (const Rank target : targets) {
    engine::Request request(
        {.kind = Access::Kind::flush, .rank = number(target), .options = {.timeout = timeout}},
        window, place);
    run(request);
    if (request.status.ok()) continue;
    if (first.ok()) first = request.status;
    // The writes to the living are still waited for, but a deadline or an interruption ends it.
    const ErrorKind kind = request.status.error().kind();
    if (kind == ErrorKind::timeout || kind == ErrorKind::aborted) break;
  }
  return first;
}

bool Post::help() { return os::fork_count() == forks_at_start_ && driver.help(); }

}  // namespace standfast::rank
