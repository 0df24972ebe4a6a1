#include "agent/door.hpp"

#include <fmt/core.h>

#include <utility>

#include "base/try.hpp"
#include "wire/codec.hpp"

namespace standfast::agent {
namespace {

Status read_hello(os::Packet& packet, Caller& caller) {
  const Result<wire::FromRank> message = wire::decode<wire::FromRank>(packet.bytes);
  const auto* hello = message.ok() ? std::get_if<wire::Hello>(&message.value()) : nullptr;
  if (hello == nullptr) return Error(ErrorKind::excluded, "it did not say hello");
  if (hello->protocol != wire::kProtocol) {
    return Error(ErrorKind::excluded,
                 fmt::format("its library speaks protocol {}, and `standfast run` speaks {}",
                             hello->protocol, wire::kProtocol));
  }
  if (packet.files.empty()) return Error(ErrorKind::system, "the agent cannot open any more files");
  auto lifeline = os::Lifeline::attach(packet.files.front());
  SF_TRY(lifeline);
  caller.hello = *hello;
  caller.lifeline = std::move(lifeline).value();
  if (packet.files.size() > 1) caller.voice = std::move(packet.files[1]);
  return {};
}

}  // namespace

Door::Door(os::Fd socket, os::EventLoop& loop, Listener listener)
    : socket_(std::move(socket)), loop_(loop), listener_(std::move(listener)) {
  loop_.on_readable(socket_.get(), [this] { accept(); });
}

Door::~Door() {
  loop_.forget(socket_.get());
  for (const auto& [fd, connection] : strangers_) loop_.forget(fd);
}

void Door::accept() {
  for (;;) {
    Result<std::optional<os::Connection>> accepted = os::accept_from(socket_);
    if (!accepted.ok()) listener_.failed(accepted.error());
    if (!accepted.ok() || !accepted.value()) return;
    std::optional<os::Connection>& connection = accepted.value();
    const int fd = connection->fd();
    strangers_.emplace(fd, std::move(*connection));
    loop_.on_readable(fd, [this, fd] { greet(fd); });
  }
}

void Door::greet(int fd) {
  std::optional<os::Packet> packet = strangers_.at(fd).receive();
  if (!packet && !strangers_.at(fd).ended()) return;
  loop_.forget(fd);
  Caller caller{std::move(strangers_.extract(fd).mapped())};
  if (!packet) return;
  if (const Status read = read_hello(*packet, caller); read.ok()) {
    listener_.called(std::move(caller));
  } else {
    turn_away(caller.connection, read.error().message());
  }
}

void refuse(os::Connection& connection, std::string text) {
  const wire::Refusal refusal{{ErrorKind::excluded, std::move(text), {}}};
  connection.send({wire::encode<wire::ToRank>(refusal), {}});
}

void turn_away(os::Connection& connection, const std::string& reason) {
  refuse(connection, "the job does not admit this process: " + reason);
}

}  // namespace standfast::agent
