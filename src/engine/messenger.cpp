#include "engine/messenger.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"

namespace standfast::engine {

namespace {

using Need = wire::Late::Need;

std::span<const std::byte> bytes_of(const Input& data) {
  return {static_cast<const std::byte*>(data.data), data.bytes()};
}

}  // namespace

Messenger::Messenger(const Scope& scope, GroupId group, transport::Mail mail,
                     const Exposures& windows)
    : scope_(scope),
      entry_{.group = wire::FlightLog::shorten(scope.name), .group_id = group},
      group_(group),
      mail_(std::move(mail)),
      finish_([this](Message& message, const auto& failure) { finish(message, failure); }),
      outlets_(mail_, scope.place.rank, scope.place.size),
      porter_(scope, outlets_, windows, finish_),
      inbox_(mail_, scope.place, porter_, finish_,
             [this](const Message& message) { return hopeless(message); }) {}

void Messenger::submit(Message& message) {
  if (message.peer && index_of(*message.peer) >= scope_.place.size) {
    message.peer.reset();
    message.refusal = "a repair renumbered the group during the call";
  }
  if (wire::is_access(message.kind) && message.refusal.empty())
    static_cast<Request&>(message).check_bounds(scope_.world_rank(message.peer.value()));
  entry_.count = message.ignore;
  message.ticket = log(message.kind, message.peer, message.tag);
  if (!message.refusal.empty()) {
    finish(message, wire::Failure{ErrorKind::invalid_argument, message.refusal, {}});
  } else if (message.kind == wire::Kind::flush) {
    // Even in a broken group, it succeeds if all has landed.
    pull_triggers();
    dispatch(message);
  } else if (closed_) {
    finish(message, closed_);
  } else if (message.triggered()) {
    triggers_.hold(message, doorbell());
    pull_triggers();
    if (!departed_.empty()) fail_held(false);
  } else {
    dispatch(message);
  }
}

std::uint64_t Messenger::log(wire::Kind kind, std::optional<Rank> peer, std::uint64_t tag) {
  entry_.kind = kind;
  entry_.peer = peer ? number(scope_.world_rank(*peer)) : -1;
  entry_.number = tag;
  return scope_.log->begin(entry_);
}

/// A run of like messages is one entry, with the last tag.
void Messenger::log_done(wire::Kind kind, Rank peer, std::uint64_t tag) {
  if (run_.kind == kind && run_.peer == peer && scope_.log->renumber(run_.ticket, tag)) return;
  run_ = {kind, peer, log(kind, peer, tag)};
  scope_.log->end(run_.ticket, true);
}

Haste Messenger::send_now(const Input& data, int to, std::uint64_t tag) {
  const auto outbox = outboxes_.find(Rank{to});
  if (outbox == outboxes_.end() || closed_ || departed_.contains(Rank{to}) ||
      !is_handy(data, kWholeBytes) || !outbox->second.send_now(tag, bytes_of(data)))
    return Haste::needs_task;
  log_done(wire::Kind::send, Rank{to}, tag);
  return Haste::done;
}

Haste Messenger::receive_now(const Output& data, const Match& match, Envelope& envelope) {
  if (!match.source || !is_member(*match.source) || !is_handy(data, kWholeBytes))
    return Haste::needs_task;
  const Rank from{*match.source};
  const Haste haste =
      inbox_.receive_now(from, match, {static_cast<std::byte*>(data.data), data.bytes()}, envelope);
  if (haste == Haste::done) log_done(wire::Kind::recv, from, match.tag);
  return haste;
}

Haste Messenger::put_now(const Shape& window, const Access& put) {
  Origin* origin = porter_.origin(Rank{put.rank});
  const bool done =
      origin != nullptr && is_handy(put.input, kInjectBytes) && window.copies(put.input) &&
      window.holds(scope_.world_rank(Rank{put.rank}), put.offset, put.input.bytes()) &&
      origin->put_now(window.key, put.offset * window.element_bytes, bytes_of(put.input),
                      put.options.immediate);
  return done ? Haste::done : Haste::needs_task;
}

void Messenger::dispatch(Message& message) {
  // Its owner may destroy a message as soon as it is done, so that must be known without it.
  const std::uint64_t id = message.id = ++submitted_;
  dispatching_ = id;
  if (message.kind == wire::Kind::send) {
    send(message);
  } else if (wire::is_access(message.kind)) {
    porter_.submit(static_cast<Request&>(message), hopeless(message));
  } else {
    inbox_.add(message);
    if (dispatching_ == id && hopeless(message) != nullptr) {
      inbox_.drain();  // What has arrived is still good.
      inbox_.fail_hopeless();
    }
  }
  if (std::exchange(dispatching_, 0) == id) pending_.emplace(id, &message);
}

void Messenger::send(Message& message) {
  if (const wire::Failure* cause = hopeless(message)) {
    finish(message, *cause);
    return;
  }
  const Rank to = message.peer.value();
  auto outbox = outboxes_.find(to);
  if (outbox == outboxes_.end()) {
    const Result<transport::Outlet*> lane = outlets_.to(to);
    if (!lane.ok()) {
      finish(message, wire::to_failure(lane.error()));
      return;
    }
    outbox = outboxes_.try_emplace(to, *lane.value(), finish_).first;
  }
  outbox->second.add(message);
  outbox->second.poll();
}

bool Messenger::pull_triggers() {
  bool any = false;
  while (const std::optional<Triggers::Fired> fired = triggers_.next()) {
    any = true;
    auto& message = static_cast<Message&>(*fired->task);
    if (fired->status.ok()) {
      dispatch(message);
    } else {
      finish(message, wire::to_failure(fired->status.error()));
    }
  }
  return any;
}

void Messenger::look(Message& probe) {
  if (!closed_) inbox_.drain();
  submit(probe);
  if (probe.is_done()) return;
  inbox_.withdraw(probe);
  pending_.erase(probe.id);
  scope_.log->end(probe.ticket, true);
}

bool Messenger::poll() {
  if (!busy()) return false;
  bool moved = inbox_.poll(serving_);
  moved = (triggers_.any() && pull_triggers()) || moved;
  moved = (serving_ && porter_.poll()) || moved;
  bool blocked = false;
  for (auto& [to, outbox] : outboxes_) {
    if (!outbox.busy()) continue;
    moved = outbox.poll() || moved;
    blocked = blocked || outbox.busy();
  }
  // The peer may be held up in a send to this rank, and make room only after it.
  return moved || (blocked && inbox_.drain());
}

std::vector<Rank> Messenger::targets() {
  pull_triggers();
  return porter_.targets();
}

void Messenger::catch_up() {
  if (serving_ && !closed_) inbox_.drain(true);
}

bool Messenger::end(Message& message, const wire::Failure& cause, bool insists) {
  if (message.is_done() || !withdraw(message, cause, insists)) return false;
  finish(message, cause);
  return true;
}

bool Messenger::withdraw(Message& message, const wire::Failure& cause, bool insists) {
  if (triggers_.drop(message)) return true;
  if (wire::is_access(message.kind))
    return porter_.withdraw(static_cast<Request&>(message), insists);
  if (message.kind == wire::Kind::send) return outboxes_.at(message.peer.value()).withdraw(message);
  if (inbox_.withdraw(message)) return true;
  inbox_.give_up_if_refused(message, cause);
  return false;
}

void Messenger::interrupt(Task& task) {
  // One that has been matched needs only its peer's background thread, and is left to finish.
  end(static_cast<Message&>(task), {ErrorKind::aborted, "the wait was interrupted", {}}, true);
}

void Messenger::depart(const wire::Departed& departure) {
  if (closed_) return;
  const auto member = std::ranges::find(scope_.members, departure.rank);
  if (member == scope_.members.end()) {
    close(departure.cause);
    return;
  }
  const Rank rank = rank_at(static_cast<std::size_t>(member - scope_.members.begin()));
  departed_.emplace(rank, departure.cause);
  if (!no_source_ && (!departure.clean || departed_.size() + 1 == scope_.place.size))
    no_source_ = departure.cause;

  inbox_.drain(true);
  inbox_.lose(rank, departure.cause);
  inbox_.fail_hopeless();
  porter_.lose(rank, departure.cause);
  fail_held(!departure.clean);
  if (const auto outbox = outboxes_.find(rank); outbox != outboxes_.end())
    outbox->second.fail_all(departure.cause);
}

void Messenger::close(const wire::Failure& cause) {
  closed_ = cause;
  fail_held(true);
  for (const Rank rank : all_ranks(scope_.place.size)) {
    inbox_.lose(rank, cause);
    porter_.lose(rank, cause);
  }
  inbox_.fail_hopeless();
  for (auto& [to, outbox] : outboxes_) outbox.fail_all(cause);
}

/// A receive from a rank that has left may yet find its message.
void Messenger::fail_held(bool receives_too) {
  for (Task* task : triggers_.all()) {
    auto& message = static_cast<Message&>(*task);
    const wire::Failure* cause = hopeless(message);
    if (cause != nullptr && (receives_too || message.kind != wire::Kind::recv))
      end(message, *cause, true);
  }
}

const wire::Failure* Messenger::silence() const {
  if (closed_) return &*closed_;
  return no_source_ ? &*no_source_ : nullptr;
}

const wire::Failure* Messenger::hopeless(const Message& message) const {
  if (closed_ || !message.peer) return silence();
  const auto departure = departed_.find(*message.peer);
  return departure != departed_.end() ? &departure->second : nullptr;
}

void Messenger::check_deadlines(Instant now) {
  triggers_.check_deadlines(now, scope_.timeout);
  for (const auto& [id, message] : pending_) {
    const Duration waited = message->waited(now);
    const Duration allowed = message->timeout.value_or(scope_.timeout);
    if (waited >= allowed && !std::exchange(message->overdue, true)) {
      report_late(*message, Need::account, allowed);
    } else if (message->overdue && waited >= allowed + std::max(scope_.timeout, kWarnAfter)) {
      // It was matched, so it could not be withdrawn, and its data has stalled.
      message->waiting_since = now;
      report_late(*message, Need::verdict, waited);
    } else if (waited >= kWarnAfter && !message->overdue && !std::exchange(message->warned, true)) {
      report_late(*message, Need::warning, kWarnAfter);
    }
  }
}

void Messenger::report_late(const Message& message, Need need, Duration waited) const {
  std::vector<Rank> absent;
  for (std::size_t index = 0; index < scope_.place.size; ++index) {
    const Rank rank = rank_at(index);
    const bool could_send = rank != scope_.place.rank && !departed_.contains(rank);
    if (message.peer ? rank == *message.peer : could_send)
      absent.push_back(scope_.world_rank(rank));
  }
  if (absent.empty()) absent.push_back(scope_.world_rank(scope_.place.rank));
  std::ranges::sort(absent);
  scope_.tell(wire::Late{need, group_, message.id, name(message), std::move(absent), waited});
}

void Messenger::expire(const wire::Overdue& overdue) {
  if (const auto found = pending_.find(overdue.id); found != pending_.end())
    end(*found->second, overdue.cause, true);
}

void Messenger::finish(Message& message, const std::optional<wire::Failure>& failure) {
  if (message.id == dispatching_) {
    dispatching_ = 0;
  } else {
    pending_.erase(message.id);
  }
  scope_.log->end(message.ticket, !failure);
  if (failure)
    message.status =
        blame(failure->kind, name(message) + " failed: " + failure->text, failure->culprits);
  message.release();
}

std::string Messenger::name(const Message& message) const {
  std::string peer = message.refusal.empty() ? "any rank" : "a rank";
  if (message.peer) peer = fmt::format("rank {}", number(scope_.world_rank(*message.peer)));
  return wire::name_message(message.kind, peer, message.tag, scope_.name);
}

}  // namespace standfast::engine
