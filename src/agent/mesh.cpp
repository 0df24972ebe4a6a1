#include "agent/mesh.hpp"

#include <fmt/core.h>

#include <bit>
#include <cstdint>
#include <utility>

#include "recovery/ledger.hpp"
#include "transport/tcp/network.hpp"

namespace standfast::agent {
namespace {

using channel::PeerId;

constexpr std::size_t kLargestFrame = 1024 * limits::kMiB;  // The whole ledger is one.
constexpr std::uint64_t kRefusalsShown = 8;

HostId host_of(PeerId peer) { return HostId{number(peer)}; }
PeerId peer_of(HostId host) { return PeerId{number(host)}; }

}  // namespace

Mesh::Mesh(const Options& options, Provisions& provisions,
           std::unique_ptr<transport::tcp::Medium> medium, os::EventLoop& loop,
           std::function<Instant()> now, Listener listener)
    : endpoints_(options.cluster.endpoints),
      loopback_(provisions.loopback),
      loop_(loop),
      now_(std::move(now)),
      listener_(std::move(listener)),
      medium_(*medium),
      switchboard_({PeerId{number(provisions.applicant.host.id)}, options.cluster.job,
                    provisions.applicant.name()},
                   std::move(medium), recovery::Ledger::link_patience(options.heartbeat_timeout),
                   kLargestFrame, switchboard_listener()),
      pacer_({[this](HostId host) { return switchboard_.backlog(peer_of(host)); },
              [this](HostId to, auto head, auto body) {
                switchboard_.send(peer_of(to), head, body);
              }}) {
  medium_.listen(std::move(provisions.port));
  loop_.on_readable(switchboard_.fd(), [this] { poll(); });
}

channel::Switchboard::Listener Mesh::switchboard_listener() {
  return {
      .frame = [this](PeerId from,
                      std::span<const std::byte> bytes) { receive(host_of(from), bytes); },
      .met =
          [this](const wire::Address& address, PeerId peer) {
            calling_.erase(address.text());
            attempts_[address.text()] = "a host of this job answers there";
            listener_.met(host_of(peer));
          },
      .missed =
          [this](const wire::Address& address, const Error& error, bool final) {
            calling_.erase(address.text());
            attempts_[address.text()] = error.message();
            if (final) listener_.refused(error);
          },
      .unreachable = [this](PeerId peer,
                            const Error& error) { listener_.unreachable(host_of(peer), error); },
      .shunned = [this](PeerId peer) { listener_.shunned(host_of(peer)); },
      .turned_away =
          [this, count = std::uint64_t{0}](const std::string& text) mutable {
            // Anyone can cause these, so they must not fill the log.
            if (++count < kRefusalsShown) {
              listener_.turned_away(text);
            } else if (std::has_single_bit(count)) {
              listener_.turned_away(fmt::format(
                  "{} ({} callers so far; the next warning comes at {})", text, count, 2 * count));
            }
          }};
}

void Mesh::seek() {
  for (std::size_t index = 0; index < endpoints_.size(); ++index) {
    if (held_.contains(index) || !resolving_.insert(index).second) continue;
    resolver_.post([this, index] {
      loop_.post([this, index, resolved = transport::tcp::resolve(endpoints_[index])] {
        resolving_.erase(index);
        try_endpoint(index, resolved);
      });
    });
  }
}

void Mesh::try_endpoint(std::size_t index, const Result<std::vector<wire::Address>>& resolved) {
  const std::string typed = endpoints_[index].text();
  if (!resolved.ok()) {
    attempts_[typed] = resolved.error().message();
    return;
  }
  // Of several endpoints on one machine, the further ones are left to its further agents.
  if (held_.empty() || index == 0) {
    Result<std::vector<os::Fd>> sockets =
        transport::tcp::claim_endpoint(resolved.value(), loopback_);
    if (!sockets.ok()) attempts_["cannot listen"] = sockets.error().message();
    if (sockets.ok() && !sockets.value().empty()) {
      for (os::Fd& socket : sockets.value()) medium_.listen(std::move(socket));
      held_.insert(index);
      if (index == 0) listener_.founder();
      return;
    }
  }
  for (const wire::Address& address : resolved.value()) {
    if (calling_.insert(address.text()).second) switchboard_.call(address);
  }
  poll();
}

std::string Mesh::attempts() const {
  std::string text;
  for (const auto& [address, outcome] : attempts_) {
    text += text.empty() ? "" : "; ";
    if (outcome.find(address) == std::string::npos) text += address + ": ";
    text += outcome;
  }
  return text.empty() ? "no endpoint has answered" : text;
}

void Mesh::introduce(const membership::Applicant& host) {
  switchboard_.introduce(peer_of(host.host.id), host.host.at(host.port));
}

void Mesh::drop(HostId host) {
  pacer_.drop(host);
  switchboard_.drop(peer_of(host));
}

void Mesh::send(HostId to, std::span<const std::byte> bytes) {
  const Topic topic = Topic::ledger;
  switchboard_.send(peer_of(to), std::as_bytes(std::span(&topic, 1)), bytes);
  poll_soon();
}

void Mesh::queue(HostId to, Topic topic, Pacer::Maker maker) {
  pacer_.queue(to, topic, std::move(maker));
  poll_soon();
}

void Mesh::receive(HostId from, std::span<const std::byte> frame) {
  if (frame.empty()) return;
  const auto topic = static_cast<Topic>(frame.front());
  if (topic == Topic::ledger) {
    listener_.frame(from, topic, frame.subspan(1));
  } else if (const auto message = pacer_.receive(from, topic, frame.subspan(1))) {
    listener_.frame(from, topic, *message);
  }
}

void Mesh::poll() {
  switchboard_.poll(now_());  // Its acknowledgements make room.
  if (!pacer_.pump()) return;
  switchboard_.flush();
  poll_soon();
}

void Mesh::poll_soon() {
  if (std::exchange(flushing_, true)) return;
  loop_.post([this] {
    flushing_ = false;
    poll();
  });
}

}  // namespace standfast::agent
