#pragma once

#include <cstdint>
#include <deque>
#include <list>
#include <optional>
#include <string>

#include "recovery/delegate.hpp"
#include "sim/deck.hpp"

namespace standfast::sim {

/// One direction of the link between two hosts. It keeps its order, and loses only the last frames
/// of a sender that dies.
struct Wire {
  struct Frame {
    bool for_vaults = false;
    Bytes bytes;
  };

  /// Whether frames get across now, those of ranks too.
  [[nodiscard]] bool open() const;

  Host* from = nullptr;
  Host* to = nullptr;
  int cuts = 0;
  bool lagging = false;
  std::list<Frame> frames{};
  Stall stall{};
};

/// A simulated agent: the production delegate and vaults, driven as agent::Agent drives them.
class Host {
 public:
  struct Ending {
    int status = 0;
    std::string reason;
    bool with_the_job = false;  ///< If not, it ended alone.
  };

  Host(Cluster& cluster, std::size_t index, membership::Applicant self);

  void kill();
  /// The whole machine stands still, and so does its clock.
  void freeze(bool frozen) { frozen_ = frozen; }
  /// As on SIGINT.
  void quit();
  /// As on SIGTERM inside the loop, with no end to the grace.
  void drain();

  [[nodiscard]] HostId id() const { return delegate.id(); }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const Instant& now() const { return now_; }
  [[nodiscard]] bool alive() const { return phase_ != Phase::gone; }
  [[nodiscard]] bool frozen() const { return frozen_; }
  [[nodiscard]] bool awake() const { return alive() && !frozen_; }
  /// Whether both are awake, with no cut between them.
  [[nodiscard]] bool meets(const Host& other) const;
  [[nodiscard]] Wire& wire_to(const Host& other) { return wires[other.index_]; }

  void gather();
  void pass_time();
  /// It looks for the job, and does its rounds, without waiting for the next beat.
  void prompt() { due_ = true; }
  void submit(const recovery::Entry& entry);
  /// Does what follows from the present state, between decrees.
  void review();

  recovery::Delegate delegate;
  agent::Vaults vaults;
  Deck deck;
  std::deque<Wire> wires;  ///< To each host, in the order of their starts.
  std::optional<Ending> ending;
  bool admitted_in_a_repair = false;

 private:
  enum class Phase : std::uint8_t { working, closing, parting, flushing, gone };

  recovery::Delegate::Listener listener();
  void send(HostId to, bool for_vaults, std::span<const std::byte> bytes);
  void receive(Wire& wire);
  void tick();
  void act(const recovery::Order& order);
  void abandon(const std::string& reason);
  void enter(Phase phase, Duration longest);

  Cluster& cluster_;
  std::size_t index_;
  std::string name_;
  Instant now_;
  bool due_ = true;  ///< To tick.
  bool frozen_ = false;
  Phase phase_ = Phase::working;
  Instant deadline_;  ///< Of any later phase.
};

}  // namespace standfast::sim
