#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "agent/provisions.hpp"
#include "channel/switchboard.hpp"
#include "os/event_loop.hpp"
#include "rank/serial.hpp"
#include "transport/tcp/medium.hpp"

namespace standfast::agent {

/// This agent's links to the others, and its search for them. The agent's thread owns it.
class Mesh {
 public:
  /// Which part of an agent a frame is for.
  enum class Topic : std::uint8_t { ledger, vaults, store };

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
  void drop(HostId host) { switchboard_.drop(channel::PeerId{number(host)}); }
  /// It is written in a later turn of the loop.
  void send(HostId to, Topic topic, std::span<const std::byte> bytes);
  void poll() { switchboard_.poll(now_()); }
  /// Whether all that was sent has arrived.
  bool settled() { return switchboard_.settled(); }

 private:
  channel::Switchboard::Listener switchboard_listener();
  void try_endpoint(std::size_t index, const Result<std::vector<wire::Address>>& resolved);

  std::vector<wire::Address> endpoints_;
  bool loopback_;
  os::EventLoop& loop_;
  std::function<Instant()> now_;
  Listener listener_;
  transport::tcp::Medium& medium_;
  channel::Switchboard switchboard_;
  bool flushing_ = false;

  std::set<std::size_t> held_;  ///< The endpoints at which it listens.
  std::set<std::size_t> resolving_;
  std::set<std::string> calling_;
  std::map<std::string, std::string> attempts_;  ///< By address.
  rank::Serial resolver_{"sf-resolver"};         ///< A name server may take its time.
};

}  // namespace standfast::agent
