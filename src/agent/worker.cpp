#include "agent/worker.hpp"

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdint>
#include <utility>

#include "base/limits.hpp"
#include "base/text.hpp"
#include "os/procfs.hpp"
#include "os/system.hpp"
#include "wire/codec.hpp"

namespace standfast::agent {
namespace {

using membership::Fault;
using membership::Loss;

constexpr int kCannotRun = 126;  // A shell's status for it.
// A rank that sends without a pause must not keep the agent from its heartbeat.
constexpr std::size_t kMessagesInTurn = 16;
constexpr std::size_t kBytesInTurn = limits::kMiB;  // Nor must one that reads without a pause.

Fault fault_of(os::Exit exit) {
  constexpr std::array kOwnDoing{SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
  Loss loss = exit.status() == 0 ? Loss::left : Loss::crashed;
  if (exit.signal() && std::ranges::count(kOwnDoing, *exit.signal()) == 0) loss = Loss::killed;
  return {loss, exit.describe()};
}

}  // namespace

Worker::~Worker() {
  if (!adopted_) kill();
  // An adopted process may hold its lifeline for longer than the agent's process lasts.
  if (adopted_ && watcher_.joinable()) watcher_.detach();
  if (watcher_.joinable()) watcher_.join();
  if (connection_) loop_.forget(connection_->fd());
}

void Worker::started(int pid) {
  started_ = os::ProcessHandle(pid);
  if (doomed_) kill();
}

void Worker::failed_to_start(const Error& error) {
  status_ = kCannotRun;
  lose({Loss::crashed, "did not start: " + error.message()});
}

void Worker::join(os::Connection connection, std::shared_ptr<os::Lifeline> lifeline) {
  member_ = os::ProcessHandle(connection.peer_pid());
  connection_ = std::move(connection);
  loop_.on_readable(connection_->fd(), [this] { read(kMessagesInTurn); });
  lifeline_ = std::move(lifeline);
  log_ = {lifeline_, &lifeline_->log};
  watcher_ = os::start_thread("sf-watcher", [this, &loop = loop_, watched = lifeline_] {
    loop.post([this, died = watched->await_end()] { lifeline_ended(died); });
  });
}

void Worker::reaped(os::Exit exit) {
  status_ = exit.status();
  const bool wrapper = pid() != started_.pid();
  lose(fault_of(wrapper ? exit.behind_shell() : exit));
  kill();  // A wrapper takes the process that it wraps with it.
  close_handles();
  log_.reset();
}

void Worker::adopt(int pid) {
  adopted_ = true;
  started_ = os::ProcessHandle(pid);
}

void Worker::vanished(std::optional<os::Exit> exit) {
  close_handles();
  const Fault unseen = joined() ? Fault{Loss::left, "has ended"}
                                : Fault{Loss::crashed, "ended before it joined the job"};
  const Fault fault = exit ? fault_of(joined() ? *exit : exit->behind_shell()) : unseen;
  status_ = exit ? exit->status() : static_cast<int>(!joined());
  lose(fault);
  log_.reset();
}

void Worker::let_go(const std::string& reason) {
  retire();
  close_handles();
  send(wire::Refusal{{ErrorKind::excluded, "this host is out of the job: " + reason, {}}});
}

void Worker::close_handles() {
  started_.close();
  member_.close();
}

void Worker::lifeline_ended(bool died) {
  watcher_.join();
  lifeline_.reset();
  // The process's end can be a long way off, while the kernel frees its memory. Its cause is known.
  const auto facts = died ? os::facts_of(pid()) : std::nullopt;
  if (facts && facts->exit.status() != 0) lose(fault_of(facts->exit));
  checks_to_loss_ = 2;  // A whole beat, in which the started process is likely to be reaped.
}

void Worker::check(Instant now) {
  if (status_ || started_.pid() == 0) return;
  if (checks_to_loss_ > 0 && --checks_to_loss_ == 0) {
    const auto facts = os::facts_of(pid());
    const bool failed = facts && !facts->stopped && facts->exit.status() != 0;
    lose(failed ? fault_of(facts->exit) : Fault{Loss::left, "has ended"});
  }
  check_beats(now);
}

void Worker::check_beats(Instant now) {
  bool alive = false;
  if (lifeline_) {
    ++lifeline_->agent_beats;
    const std::uint64_t before = std::exchange(beats_, lifeline_->rank_beats);
    alive = beats_ != before || os::is_under_debugger(pid());
    if (!alive && os::is_dumping_core(pid())) {
      lose({Loss::crashed, "crashed, and is dumping core"});
      return;
    }
  } else {
    const auto facts = os::facts_of(started_.pid());
    alive = !facts || !facts->stopped;
  }
  if (alive) ++signs_;
  silence_ = alive ? Duration() : silence_ + membership::beat_interval(timeout_);
  if (!detector_.silent(now, signs_)) return;
  kill();
  lose({Loss::killed, "is frozen: no heartbeat for " + name_duration(timeout_)});
}

void Worker::lose(const Fault& fault) {
  read(SIZE_MAX);  // What it said before its end comes first.
  if (!std::exchange(retired_, true)) listener_.lost(*this, fault);
}

void Worker::read(std::size_t most) {
  for (; connection_ && most > 0; --most) {
    const std::optional<os::Packet> packet = connection_->receive();
    if (connection_->ended()) {
      loop_.forget(connection_->fd());
      connection_.reset();
      queued_.clear();
    }
    if (!packet) return;
    if (retired_) continue;
    const Result<wire::FromRank> message = wire::decode<wire::FromRank>(packet->bytes);
    if (message.ok()) {
      listener_.heard(*this, message.value());
    } else {
      kill();
      retire();
      listener_.lost(*this, {Loss::crashed, "sent a " + message.error().message()});
    }
  }
}

void Worker::send(const wire::ToRank& message, std::vector<os::Fd> files) {
  if (!connection_) return;
  if (queued_.empty()) {
    connection_->send({wire::encode(message), std::move(files)});
  } else {
    queued_.push_back({[message] { return message; }, std::move(files)});
  }
  flush_later();
}

void Worker::queue(std::function<wire::ToRank()> make) {
  if (!connection_) return;
  queued_.push_back({std::move(make)});
  flush_later();
}

void Worker::flush() {
  connection_->flush();
  for (std::size_t bytes = 0;
       bytes < kBytesInTurn && !queued_.empty() && !connection_->backlogged();) {
    os::Packet packet{wire::encode(queued_.front().make()), std::move(queued_.front().files)};
    queued_.pop_front();
    bytes += packet.bytes.size();
    connection_->send(std::move(packet));
  }
  flush_later();
}

void Worker::flush_later() {
  if ((queued_.empty() && !connection_->backlogged()) || std::exchange(flushing_, true)) return;
  loop_.when_writable(connection_->fd(), [this] {
    flushing_ = false;
    flush();
  });
}

void Worker::signal(int signal) const { (lifeline_ ? member_ : started_).signal(signal); }

void Worker::ask_to_end(os::Signal request) {
  if (started_.pid() == 0) kill();
  if (lifeline_) lifeline_->condemned = true;
  // A second Ctrl-C would interrupt the cleaning up after the first.
  if (!request.from_terminal) signal(request.number);
  signal(SIGCONT);
}

void Worker::kill() {
  doomed_ = true;
  if (started_.pid() == 0) status_ = os::Exit{SIGKILL}.status();  // Its fork may never come.
  member_.signal(SIGKILL);
  started_.signal(SIGKILL);
}

}  // namespace standfast::agent
