#include "agent/crew.hpp"

#include <fmt/core.h>

#include <utility>

#include "base/try.hpp"
#include "os/procfs.hpp"

namespace standfast::agent {

Crew::Crew(Command command, os::Fd listener, Reception* reception, Duration heartbeat_timeout,
           os::EventLoop& loop, Relay& relay, Listener callbacks)
    : command_(std::move(command)),
      reception_(reception),
      heartbeat_timeout_(heartbeat_timeout),
      loop_(loop),
      relay_(relay),
      callbacks_(std::move(callbacks)) {
  if (reception_ != nullptr) return;
  os::adopt_orphans();
  door_.emplace(
      std::move(listener), loop_,
      Door::Listener{[this](Caller caller) { admit(std::move(caller)); }, callbacks_.failed});
}

Crew::~Crew() { os::end_descendants(); }

Worker& Crew::add(std::optional<Posting> posting) {
  const WorkerId id{static_cast<std::uint32_t>(workers_.size() + 1)};
  Worker& worker =
      workers_.try_emplace(id, id, loop_, heartbeat_timeout_, callbacks_.worker).first->second;
  worker.posting = posting;
  return worker;
}

Worker& Crew::start(std::optional<Posting> posting) {
  Worker& worker = add(posting);
  if (reception_ != nullptr) {
    loop_.post([this] { follow_guests(); });
    return worker;
  }
  if (unstarted_.empty()) loop_.post([this] { start_next(); });
  unstarted_.push_back(&worker);
  return worker;
}

void Crew::start_next() {
  Worker& worker = *unstarted_.front();
  unstarted_.pop_front();
  if (!unstarted_.empty()) loop_.post([this] { start_next(); });
  deliver(worker, spawn(worker));
}

Result<int> Crew::spawn(const Worker& worker) {
  const Result<Relay::Outlets> outlets = relay_.open();
  SF_TRY(outlets);
  os::Launch launch = command_.worker(worker.id(), worker.posting);
  launch.out = outlets.value().out.get();
  launch.err = outlets.value().err.get();
  return os::spawn(launch);
}

bool Crew::can_make_spares() const {
  return command_.is_python_script() ? !nursery_ || nursery_->alive() : can_wait_in_init_;
}

Worker& Crew::make_spare() {
  if (!command_.is_python_script()) return start(std::nullopt);
  Worker& worker = add(std::nullopt);
  if (const Status asked = request_fork(worker); !asked.ok()) {
    loop_.post([this, &worker, asked] { deliver(worker, asked.error()); });
  }
  return worker;
}

Worker& Crew::fork(Posting posting) {
  if (posting.space != 0 || !command_.is_python_script()) return start(posting);
  Worker& worker = make_spare();
  worker.posting = posting;
  return worker;
}

Status Crew::request_fork(Worker& worker) {
  if (!nursery_) {
    auto nursery = Nursery::start(
        command_, heartbeat_timeout_, loop_, relay_, [this](WorkerId id, const Result<int>& pid) {
          // It may have been reaped as a stranger, before its pid was known.
          const bool gone = pid.ok() && !os::facts_of(pid.value());
          deliver(workers_.at(id), gone ? Error(ErrorKind::system, "it ended at once") : pid);
        });
    SF_TRY(nursery);
    nursery_ = std::move(nursery).value();
  }
  Result<Relay::Outlets> outlets = relay_.open();
  SF_TRY(outlets);
  return nursery_->request(worker.id(), std::move(outlets).value());
}

/// The listener learns the pid at once: in a later turn of the loop, the end might come first.
void Crew::deliver(Worker& worker, const Result<int>& pid) {
  if (pid.ok()) worker.started(pid.value());
  callbacks_.started(worker);
  if (pid.ok()) return;
  worker.failed_to_start(pid.error());
  callbacks_.ended();
}

void Crew::check(Instant now) {
  for (auto& [id, worker] : workers_) worker.check(now);
  if (nursery_) nursery_->check(now);
}

void Crew::admit(Caller caller) {
  const auto found = workers_.find(caller.hello.worker);
  if (found == workers_.end()) {
    turn_away(caller.connection, "the agent did not start it");
  } else if (Worker& worker = found->second; worker.joined()) {
    turn_away(caller.connection, fmt::format("its rank was taken by process {}", worker.pid()));
  } else if (worker.retired()) {
    turn_away(caller.connection, "it has been removed");
  } else {
    worker.join(std::move(caller.connection), std::move(caller.lifeline));
    can_wait_in_init_ = can_wait_in_init_ || command_.can_wait_in_init(worker.pid());
    callbacks_.joined(worker);
  }
}

void Crew::follow_guests() {
  for (auto& [id, worker] : workers_) follow(worker, reception_->guest(worker.posting->rank));
}

void Crew::follow(Worker& worker, Reception::Guest& guest) {
  std::optional<Caller> caller = std::exchange(guest.caller, std::nullopt);
  if (caller && worker.retired()) {
    turn_away(caller->connection, "it has been removed");
    caller.reset();
  }
  if (worker.status()) return;
  if (const int known = worker.started_pid(); known != guest.process.pid() && !worker.retired()) {
    worker.adopt(guest.process.pid());
    if (known == 0) callbacks_.started(worker);
  }
  if (caller) {
    worker.join(std::move(caller->connection), std::move(caller->lifeline));
    callbacks_.joined(worker);
  }
  if (!guest.gone) return;
  worker.vanished(guest.exit);
  callbacks_.ended();
}

void Crew::let_go(const std::string& reason) {
  for (auto& [id, worker] : workers_) worker.let_go(reason);
}

void Crew::kill_all() {
  for (auto& [id, worker] : workers_) {
    worker.retire();
    worker.kill();
  }
}

void Crew::reap() {
  while (const std::optional<os::Reaped> child = os::reap()) {
    for (auto& [id, worker] : workers_) {
      if (!worker.status() && worker.started_pid() == child->pid) worker.reaped(child->exit);
    }
  }
  callbacks_.ended();
}

}  // namespace standfast::agent
