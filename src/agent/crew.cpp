#include "agent/crew.hpp"

#include <fmt/core.h>

#include <utility>

#include "base/try.hpp"
#include "os/procfs.hpp"
#include "wire/codec.hpp"

namespace standfast::agent {

Crew::Crew(Command command, os::Fd listener, Duration heartbeat_timeout, os::EventLoop& loop,
           Relay& relay, Listener callbacks)
    : command_(std::move(command)),
      listener_(std::move(listener)),
      heartbeat_timeout_(heartbeat_timeout),
      loop_(loop),
      relay_(relay),
      callbacks_(std::move(callbacks)) {
  os::adopt_orphans();
  loop_.on_readable(listener_.get(), [this] { accept(); });
}

Crew::~Crew() {
  os::end_descendants();
  loop_.forget(listener_.get());
  for (const auto& [fd, connection] : strangers_) loop_.forget(fd);
}

Worker& Crew::add(std::optional<Posting> posting) {
  const WorkerId id{static_cast<std::uint32_t>(workers_.size() + 1)};
  Worker& worker =
      workers_.try_emplace(id, id, loop_, heartbeat_timeout_, callbacks_.worker).first->second;
  worker.posting = posting;
  return worker;
}

Worker& Crew::start(std::optional<Posting> posting) {
  Worker& worker = add(posting);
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

void Crew::accept() {
  for (;;) {
    Result<std::optional<os::Connection>> accepted = os::accept_from(listener_);
    if (!accepted.ok()) callbacks_.failed(accepted.error());
    if (!accepted.ok() || !accepted.value()) return;
    std::optional<os::Connection>& connection = accepted.value();
    const int fd = connection->fd();
    strangers_.emplace(fd, std::move(*connection));
    loop_.on_readable(fd, [this, fd] { greet(fd); });
  }
}

void Crew::greet(int fd) {
  const std::optional<os::Packet> packet = strangers_.at(fd).receive();
  if (!packet && !strangers_.at(fd).ended()) return;
  loop_.forget(fd);
  os::Connection connection = std::move(strangers_.extract(fd).mapped());
  if (!packet) return;
  if (const Status admitted = admit(connection, *packet); !admitted.ok()) {
    connection.send(
        {wire::encode<wire::ToRank>(wire::Refusal{wire::to_failure(admitted.error())}), {}});
  }
}

Status Crew::admit(os::Connection& connection, const os::Packet& packet) {
  const auto refuse = [](const std::string& reason) {
    return Error(ErrorKind::excluded, "the job does not admit this process: " + reason);
  };
  const Result<wire::FromRank> message = wire::decode<wire::FromRank>(packet.bytes);
  const auto* hello = message.ok() ? std::get_if<wire::Hello>(&message.value()) : nullptr;
  if (hello == nullptr) return refuse("it did not say hello");
  if (hello->protocol != wire::kProtocol) {
    return refuse(fmt::format("its library speaks protocol {}, and `standfast run` speaks {}",
                              hello->protocol, wire::kProtocol));
  }
  const auto found = workers_.find(hello->worker);
  if (found == workers_.end()) return refuse("the agent did not start it");
  Worker& worker = found->second;
  if (worker.joined()) return refuse(fmt::format("its rank was taken by process {}", worker.pid()));
  if (worker.retired()) return refuse("it has been removed");
  if (packet.files.size() != 1) return refuse("the agent cannot open any more files");
  auto lifeline = os::Lifeline::attach(packet.files.front());
  SF_TRY(lifeline);

  worker.join(std::move(connection), std::move(lifeline).value());
  can_wait_in_init_ = can_wait_in_init_ || command_.can_wait_in_init(worker.pid());
  callbacks_.joined(worker);
  return {};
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
