#include "agent/intercom.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/try.hpp"
#include "wire/codec.hpp"

namespace standfast::agent {
namespace {

using recovery::entry::Asked;

constexpr Duration kSilence = std::chrono::seconds(10);  // For a request, or to take the answer.
constexpr Duration kOutOfFiles = std::chrono::milliseconds(200);  // Until the next try to accept.

bool is_sound(const Asked& asked) {
  const auto is_rank = [](Rank rank) { return index_of(rank) < limits::kRanks; };
  return asked.verb <= Asked::Verb::exit && std::ranges::all_of(asked.ranks, is_rank);
}

bool is_sound(const Look& look) { return look.detail <= insight::Detail::stacks; }

Result<Request> read_request(const Bytes& bytes) {
  Result<Request> request = wire::decode<Request>(bytes);
  if (request.ok() && request.value().protocol == wire::kProtocol &&
      std::visit([](const auto& wish) { return is_sound(wish); }, request.value().wish))
    return request;
  return Error(ErrorKind::invalid_argument,
               "the agent does not understand the request; it may be of another version");
}

Reply reply_at_end(Asked::Verb verb, const recovery::Finished& ending, bool whole) {
  const std::string how = fmt::format("with status {}{}{}", ending.status,
                                      ending.reason.empty() ? "" : ": ", ending.reason);
  if (!whole) return {false, "the agent left the job before the answer came, " + how};
  const bool dumps = verb == Asked::Verb::dump || verb == Asked::Verb::drain;
  if (verb == Asked::Verb::exit || (dumps && ending.status == recovery::kResumable))
    return {true, "the job has ended " + how};
  return {false, "the job ended first, " + how};
}

}  // namespace

Intercom::~Intercom() {
  loop_.forget(socket_.get());
  while (!callers_.empty()) hang_up(callers_.begin()->first);
}

Status Intercom::open(const Nameplate& plate) {
  Result<os::Fd> socket = os::listen_on(plate.socket());
  SF_TRY(socket);
  socket_ = std::move(socket).value();
  watch();
  return {};
}

void Intercom::watch() {
  loop_.on_readable(socket_.get(), [this] { accept(); });
}

/// One a turn, so that no stream of callers keeps the agent from its work.
void Intercom::accept() {
  Result<std::optional<os::Connection>> accepted = os::accept_from(socket_);
  if (!accepted.ok()) {
    loop_.forget(socket_.get());
    loop_.after(kOutOfFiles, [this] { watch(); });
  }
  if (!accepted.ok() || !accepted.value()) return;
  const std::uint64_t id = ++calls_;
  const int fd = accepted.value()->fd();
  callers_.emplace(id, Caller{std::move(*accepted.value())});
  if (callers_.size() > kCallers) {
    const auto silent =
        std::ranges::find_if(callers_, [](auto& each) { return !each.second.asked; });
    answer(silent->first, {false, fmt::format("the agent has {} callers already", kCallers)});
    if (!callers_.contains(id)) return;
  }
  loop_.on_readable(fd, [this, id] { listen(id); });
  loop_.after(kSilence, [this, id] {
    listen(id);  // It may be the agent that was held up.
    if (callers_.contains(id) && !callers_.at(id).asked) answer(id, {false, "no request came"});
  });
  listen(id);
}

void Intercom::listen(std::uint64_t id) {
  if (!callers_.contains(id)) return;
  Caller& caller = callers_.at(id);
  const std::optional<os::Packet> packet = caller.connection.receive(kRequestBytes);
  if (caller.connection.ended() || (packet && caller.asked)) {
    hang_up(id);
    return;
  }
  if (!packet) return;
  Result<Request> request = read_request(packet->bytes);
  if (!request.ok()) {
    answer(id, {false, request.error().message()});
    return;
  }
  caller.asked = true;
  if (auto* asked = std::get_if<Asked>(&request.value().wish)) {
    caller.verb = asked->verb;
    asked->id = id;
    listener_.ask(*asked);
  } else {
    listener_.look(id, std::get<Look>(request.value().wish).detail);
  }
}

void Intercom::answer(std::uint64_t id, const Reply& reply) {
  if (!callers_.contains(id) || std::exchange(callers_.at(id).answered, true)) return;
  callers_.at(id).connection.send({wire::encode(reply), {}});
  drain(id);
  if (!callers_.contains(id)) return;
  loop_.after(kSilence, [this, id] {
    if (callers_.contains(id)) hang_up(id);
  });
}

/// A picture may be more than the socket takes at once.
void Intercom::drain(std::uint64_t id) {
  os::Connection& connection = callers_.at(id).connection;
  connection.flush();
  connection.backlogged() ? loop_.when_writable(connection.fd(), [this, id] { drain(id); })
                          : hang_up(id);
}

void Intercom::hang_up(std::uint64_t id) {
  loop_.forget(callers_.at(id).connection.fd());
  callers_.erase(id);
}

void Intercom::close(const recovery::Finished& ending, bool whole) {
  loop_.forget(socket_.get());
  socket_ = os::Fd();
  while (!callers_.empty()) {
    const std::uint64_t id = callers_.begin()->first;
    answer(id, reply_at_end(callers_.at(id).verb.value_or(Asked::Verb::pause), ending, whole));
    if (callers_.contains(id)) hang_up(id);
  }
}

}  // namespace standfast::agent
