#include "rank/agent_link.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <charconv>
#include <utility>

#include "base/text.hpp"
#include "base/try.hpp"
#include "os/system.hpp"
#include "rank/drain_signals.hpp"
#include "rank/environment.hpp"
#include "wire/codec.hpp"

namespace standfast::rank {

Result<std::unique_ptr<AgentLink>> AgentLink::open(const std::string& agent) {
  const Result<Duration> timeout =
      parse_duration(os::variable(env::kHeartbeatTimeout).value_or(""));
  if (!timeout.ok()) {
    return Error(ErrorKind::invalid_argument,
                 fmt::format("{} has not come from `standfast run` as it was set: {}",
                             env::kHeartbeatTimeout, timeout.error().message()));
  }
  const std::string worker_text = os::variable(env::kWorker).value_or("");
  std::uint32_t worker = 0;  // No worker has this number, so the agent refuses it.
  std::from_chars(worker_text.data(), worker_text.data() + worker_text.size(), worker);

  Result<os::Connection> connection = os::Connection::open(agent);
  SF_TRY(connection);
  return greet(std::move(connection).value(), {.worker = WorkerId{worker}}, timeout.value());
}

Result<std::unique_ptr<AgentLink>> AgentLink::open_as(const std::string& agent, Rank rank,
                                                      Duration timeout) {
  Result<os::Connection> connection = os::Connection::open(agent);
  if (!connection.ok() && connection.error().kind() == ErrorKind::system)
    return std::unique_ptr<AgentLink>();
  SF_TRY(connection);
  return greet(std::move(connection).value(), {.rank = rank}, timeout);
}

Result<std::unique_ptr<AgentLink>> AgentLink::greet(os::Connection connection,
                                                    const wire::Hello& hello, Duration timeout) {
  Result<os::Fd> page = os::Lifeline::create();
  SF_TRY(page);
  const auto lifeline = os::Lifeline::attach(page.value());
  SF_TRY(lifeline);

  auto link = std::make_unique<AgentLink>(std::move(connection), lifeline.value(), timeout,
                                          hello.rank.has_value());
  std::vector<os::Fd> files;
  files.push_back(std::move(page).value());
  if (os::Fd voice(hello.rank ? ::fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0) : -1); voice.valid())
    files.push_back(std::move(voice));
  link->send_with(hello, std::move(files));
  return link;
}

void AgentLink::close() {
  closing_ = true;
  connection_.shut_down();
  if (!reader_.joinable()) return;
  reader_.join();
  set_drain_lifeline(nullptr);
}

Result<Delivery> AgentLink::receive() {
  std::optional<os::Packet> packet = connection_.receive();
  if (!packet) return Error(ErrorKind::excluded, "the agent has hung up");
  Result<wire::ToRank> message = wire::decode<wire::ToRank>(packet->bytes);
  SF_TRY(message);
  return Delivery{std::move(message).value(), std::move(packet->files)};
}

void AgentLink::listen(std::function<void(Delivery)> handler) {
  set_drain_lifeline(lifeline_.get());
  reader_ = os::start_thread("sf-control", [this, handle = std::move(handler)] {
    for (Result<Delivery> next = receive(); next.ok(); next = receive()) {
      handle(std::move(next).value());
    }
    if (closing_) return;
    if (!adopted_) end_orphaned("is gone");
    heartbeat_.reset();
    lifeline_->condemned = true;  // Nobody would hear of a signal.
    handle(
        {wire::Refusal{{ErrorKind::excluded, "this host is out of the job: its agent is gone", {}}},
         {}});
  });
}

void AgentLink::send_with(const wire::FromRank& message, std::vector<os::Fd> files) {
  const std::scoped_lock lock(sending_);
  connection_.send({wire::encode(message), std::move(files)});
}

}  // namespace standfast::rank
