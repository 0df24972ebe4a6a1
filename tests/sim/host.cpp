#include "sim/host.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "sim/cluster.hpp"
#include "wire/codec.hpp"

namespace standfast::sim {

bool Wire::open() const { return cuts == 0 && !lagging && !from->frozen() && to->awake(); }

Host::Host(Cluster& cluster, std::size_t index, membership::Applicant self)
    : delegate(self, listener()),
      vaults({[this](HostId to, const agent::Pacer::Maker& make) { send(to, true, make()); },
              [](Rank) {}, [](const Error& error) { throw std::runtime_error(error.message()); }}),
      deck(cluster, *this),
      cluster_(cluster),
      index_(index),
      name_(std::move(self.host.name)) {}

recovery::Delegate::Listener Host::listener() {
  return {.send = [this](HostId to, const Bytes& bytes) { send(to, false, bytes); },
          .introduce = [](const membership::Applicant&) {},
          .admitted = [this] { admitted_in_a_repair = !delegate.ledger().controller().running(); },
          .act = [this](const recovery::Order& order) { act(order); },
          .failed = [this](const std::string& reason) { abandon(reason); },
          .applied =
              [this](const membership::Decree& decree) {
                cluster_.audit.see(decree, delegate.ledger());
              }};
}

bool Host::meets(const Host& other) const {
  return awake() && other.awake() && wires[other.index_].cuts == 0 && other.wires[index_].cuts == 0;
}

void Host::send(HostId to, bool for_vaults, std::span<const std::byte> bytes) {
  Wire::Frame frame{for_vaults, Bytes(bytes.begin(), bytes.end())};
  if (!for_vaults && cluster_.plan.tamper) {
    recovery::Talk talk = wire::decode<recovery::Talk>(bytes).value();
    cluster_.plan.tamper(talk);
    frame.bytes = wire::encode(talk);
  }
  wire_to(cluster_.host(to)).frames.push_back(std::move(frame));
}

void Host::gather() {
  for (Wire& wire : wires) {
    cluster_.offer(!wire.frames.empty() && wire.open(), Stage::kUsual,
                   [&wire] { wire.to->receive(wire); });
  }
  cluster_.offer(due_ && awake(), Stage::kUsual, [this] { tick(); });
  deck.gather();
}

void Host::receive(Wire& wire) {
  const Wire::Frame frame = std::move(wire.frames.front());
  wire.frames.pop_front();
  if (frame.for_vaults) {
    vaults.receive(wire.from->id(), frame.bytes);
  } else {
    delegate.receive(now_, wire.from->id(), frame.bytes);
  }
  review();
}

void Host::pass_time() {
  now_ += kBeat;
  due_ = true;
}

void Host::tick() {
  due_ = false;
  const bool seeking = phase_ == Phase::working && (!delegate.admitted() || delegate.recruiting());
  if (seeking && cluster_.door() != nullptr && meets(*cluster_.door()))
    delegate.meet(cluster_.door()->id());
  for (Wire& wire : wires) {
    if (wire.stall.lasts(!wire.frames.empty() && !wire.open()) && delegate.admitted())
      submit(recovery::entry::Severed{wire.to->id(), "no answer"});
  }
  deck.tick();
  delegate.tick(now_);
  review();
}

void Host::submit(const recovery::Entry& entry) { delegate.submit(now_, entry); }

void Host::act(const recovery::Order& order) {
  cluster_.audit.see(order);
  if (phase_ <= Phase::closing) deck.act(order);
  if (const auto* loss = std::get_if<recovery::HostLost>(&order)) {
    if (loss->host.host.id == id()) {
      abandon("the other hosts go on without this one, which " + loss->cause);
    } else {
      vaults.lose(loss->host.host.id);
    }
  }
  const auto* discharge = std::get_if<recovery::Discharge>(&order);
  if (discharge != nullptr && discharge->host == id()) {
    if (discharge->failure.empty()) ending = ending.value_or(Ending{0, "it was drained"});
    quit();
  }
  if (const auto* finished = std::get_if<recovery::Finished>(&order)) {
    ending = ending.value_or(Ending{finished->status, finished->reason, true});
    enter(Phase::parting, 2 * kHeartbeatTimeout);
  }
}

void Host::review() {
  if (phase_ == Phase::closing && deck.deserted()) {
    enter(Phase::parting, kHeartbeatTimeout);
    submit(recovery::entry::Quit{ending->reason});
  }
  if (phase_ == Phase::parting && delegate.ledger().roll().over &&
      delegate.council().all_informed())
    enter(Phase::flushing, 2 * kBeat);
  const auto is_settled = [](const Wire& wire) { return wire.frames.empty(); };
  if ((phase_ == Phase::flushing && std::ranges::all_of(wires, is_settled)) ||
      (phase_ >= Phase::parting && now_ >= deadline_))
    kill();
}

void Host::quit() {
  if (phase_ != Phase::working || !awake() || !delegate.admitted()) return;
  ending = ending.value_or(Ending{1, "it was ended by a signal"});
  enter(Phase::closing, kForever);
  submit(recovery::entry::Closing{ending->reason});
  deck.kill_all();
}

void Host::drain() { submit(recovery::entry::Draining{"got SIGTERM", true}); }

void Host::abandon(const std::string& reason) {
  ending = ending.value_or(Ending{1, reason});
  deck.kill_all();
  enter(Phase::flushing, 2 * kBeat);
}

void Host::enter(Phase phase, Duration longest) {
  if (phase <= phase_) return;
  phase_ = phase;
  deadline_ = now_ + longest;
}

void Host::kill() {
  if (std::exchange(phase_, Phase::gone) == Phase::gone) return;
  frozen_ = false;
  deck.kill_all();
  for (Wire& wire : wires) wire.frames.resize(cluster_.random()() % (wire.frames.size() + 1));
}

}  // namespace standfast::sim
