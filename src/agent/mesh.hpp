#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "agent/pacer.hpp"
#include "agent/provisions.hpp"
#include "channel/switchboard.hpp"
#include "os/event_loop.hpp"
#include "rank/serial.hpp"
#include "transport/tcp/medium.hpp"

namespace standfast::agent {

/// This agent's links to the others, and its search for them. The agent's thread owns it.
class Mesh {
 public:
  struct Listener {
    std::function<void(HostId, Topic, std::span<const std::byte>)> frame;
    std::function<void()> founder;    ///< This host holds the first endpoint.
    std::function<void(HostId)> met;  ///< At an endpoint.
    std::function<void(const Error&)> refused;
    std::function<void(HostId, const Error&)> unreachable;
    std::function<void(HostId)> shunned;
    std::function<void(const std::string&)> turned_away;
  };

  /// Takes the provisions' port.
  Mesh(const Options& options, Provisions& provisions,
       std::unique_ptr<transport::tcp::Medium> medium, os::EventLoop& loop,
       std::function<Instant()> now, Listener listener);
  Mesh(const Mesh&) = delete;
  Mesh& operator=(const Mesh&) = delete;
  Mesh(Mesh&&) = delete;
  Mesh& operator=(Mesh&&) = delete;
  ~Mesh() { loop_.forget(switchboard_.fd()); }

  /// Looks the endpoints up anew, listens at one that is free and this machine's, and calls the
  /// others. It does nothing while the last look-up is still running.
  void seek();
  /// What has come of each endpoint.
  [[nodiscard]] std::string attempts() const;

  void set_patience(Duration patience) { switchboard_.set_patience(patience); }
  void introduce(const membership::Applicant& host);
  void drop(HostId host);
  /// For the ledger, whose frames overtake all that is queued. It is written in a later turn.
  void send(HostId to, std::span<const std::byte> bytes);
  /// For the other topics, which are paced.
  void queue(HostId to, Topic topic, Pacer::Maker maker);
  void poll();
  /// Whether all that has left the queues has arrived.
  bool settled() { return switchboard_.settled(); }

 private:
  channel::Switchboard::Listener switchboard_listener();
  void receive(HostId from, std::span<const std::byte> frame);
  void poll_soon();
  void try_endpoint(std::size_t index, const Result<std::vector<wire::Address>>& resolved);

  std::vector<wire::Address> endpoints_;
  bool loopback_;
  os::EventLoop& loop_;
  std::function<Instant()> now_;
  Listener listener_;
  transport::tcp::Medium& medium_;
  channel::Switchboard switchboard_;
  Pacer pacer_;
  bool flushing_ = false;

  std::set<std::size_t> held_;  ///< The endpoints at which it listens.
  std::set<std::size_t> resolving_;
  std::set<std::string> calling_;
  std::map<std::string, std::string> attempts_;  ///< By address.
  rank::Serial resolver_{"sf-resolver"};         ///< A name server may take its time.
};

}  // namespace standfast::agent
