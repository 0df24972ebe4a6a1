#include "sim/cluster.hpp"

#include <algorithm>
#include <set>
#include <string>
#include <utility>

namespace standfast::sim {
namespace {

constexpr std::size_t kBurst = 8;
constexpr unsigned kIndexBits = 16;  // The low ones of a host's id. The others are drawn.

}  // namespace

Cluster::Cluster(Plan with, Program program)
    : Stage(with.seed, kBurst), plan(std::move(with)), program_(std::move(program)) {}

Host& Cluster::start(std::optional<std::uint32_t> node_rank) {
  membership::Applicant applicant;
  const HostId id{((random()() | 1U) << kIndexBits) + hosts.size()};
  applicant.host = {id, "h" + std::to_string(hosts.size()), {}};
  applicant.berths.resize(plan.berths);
  applicant.standby = !node_rank;
  applicant.node_rank = node_rank;
  applicant.terms.hosts = plan.hosts;
  applicant.terms.heartbeat_timeout = kHeartbeatTimeout;
  applicant.terms.timeout = kTimeout;
  applicant.terms.rejoin_timeout = kRejoinTimeout;
  applicant.terms.routine = plan.routine;
  applicant.terms.min_ranks = plan.min_ranks;
  applicant.terms.orchestrator_timeout = kTimeout;
  applicant.orchestrated = plan.orchestrated;

  Host& started = hosts.emplace_back(*this, hosts.size(), std::move(applicant));
  for (Host& other : hosts) {
    if (node_rank == 0U && !other.delegate.admitted()) other.prompt();
    other.wires.push_back({&other, &started});
    if (&other != &started) started.wires.push_back({&started, &other});
  }
  if (node_rank == 0U) (door_ = &started)->delegate.open_lobby(started.now());
  return started;
}

Host& Cluster::host(HostId id) { return hosts.at(number(id) % (1U << kIndexBits)); }

Host* Cluster::controller() {
  const auto found = std::ranges::find_if(hosts, [&](const Host& each) {
    return each.awake() && each.delegate.admitted() &&
           each.delegate.council().controller() == each.id();
  });
  return found != hosts.end() ? &*found : nullptr;
}

void Cluster::after(Duration time, std::function<void()> action) {
  timers_.emplace(now() + time, std::move(action));
}

void Cluster::cut(Host& from, Host& to, Duration time) {
  Wire& wire = from.wire_to(to);
  ++wire.cuts;
  after(time, [&wire] { --wire.cuts; });
}

void Cluster::isolate(const std::vector<Host*>& side, Duration time) {
  for (Host& other : hosts) {
    if (std::ranges::count(side, &other) > 0) continue;
    for (Host* inside : side) {
      cut(*inside, other, time);
      cut(other, *inside, time);
    }
  }
}

World& Cluster::world(GroupId group, const std::vector<Rank>& ranks, const wire::Layout& layout) {
  if (const auto found = worlds_.find(group); found != worlds_.end()) return found->second;
  World& made = worlds_.emplace(group, World{group, Network(ranks, random())}).first->second;
  made.members.resize(layout.sites.size());
  for (const Rank rank : ranks)
    made.members[index_of(rank)] = {&host(layout.host_of(rank).id), layout.site(rank).tenure};
  return made;
}

bool Cluster::ended() const {
  const auto is_running = [](const Host& each) { return each.delegate.admitted() && each.alive(); };
  const auto was_in = [](const Host& each) { return each.delegate.admitted(); };
  return !audit.findings.empty() ||
         (std::ranges::none_of(hosts, is_running) && std::ranges::any_of(hosts, was_in));
}

void Cluster::gather() {
  for (Host& each : hosts) each.gather();
}

void Cluster::tick() {
  while (!timers_.empty() && timers_.begin()->first <= now())
    timers_.extract(timers_.begin()).mapped()();
  for (Host& each : hosts) {
    for (Wire& wire : each.wires)
      wire.lagging = plan.lag && !wire.lagging && wire.to != &each && random()() % 4 == 0;
    if (!each.awake()) continue;
    each.pass_time();
    if (each.delegate.admitted()) watch_quorum(each);
  }
}

/// A host needs a quorum of its own voters, or a controller that has one.
void Cluster::watch_quorum(Host& host) {
  const membership::Roll roll = host.delegate.ledger().roll();
  const auto is_backed = [&](const Wire& way) {
    if (!host.meets(*way.to)) return false;
    std::set<HostId> reached;
    for (const Host& other : hosts) {
      if (way.to->meets(other)) reached.insert(other.id());
    }
    return roll.is_quorum(reached);
  };
  Duration& adrift = adrift_[host.id()];
  adrift = std::ranges::any_of(host.wires, is_backed) ? Duration() : adrift + kBeat;
  if (adrift > membership::Council::patience(kHeartbeatTimeout) + kHeartbeatTimeout)
    audit.findings.push_back(host.name() + " goes on without a quorum");
}

}  // namespace standfast::sim
