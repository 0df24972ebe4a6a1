#include "sim/nemesis.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace standfast::sim {
namespace {

using Life = Tenant::Life;

constexpr int kBeats = kHeartbeatTimeout / kBeat;  // In the timeout.

Duration beats(std::uint64_t count) { return static_cast<int>(count) * kBeat; }

std::string name_length(Duration time) {
  return time == kForever ? "for good" : "for " + name_duration(time);
}

}  // namespace

void Nemesis::play() {
  gather_hosts();
  campaign_.keep_hosts_coming();
  if (reckless_ && draw(4) == 0) {  // While the job is being founded.
    cluster_.run_until([this] { return cluster_.audit.ledger() != nullptr; });
  } else {
    cluster_.run_until([this] { return cluster_.protecting(); });
  }
  for (std::uint64_t faults = 1 + draw(6); faults > 0 && !spent_; --faults) {
    constexpr std::array<std::uint64_t, 4> kGaps{20, 150, 400, 1200};
    const std::uint64_t gap = kGaps[draw(story.empty() ? 3 : 4)];
    if (!cluster_.run(draw(gap)) || campaign_.commits == Campaign::kSteps) break;
    for (std::size_t tries = 0, told = story.size(); tries < 4 && story.size() == told; ++tries)
      strike();
  }
  cluster_.settle();
}

void Nemesis::gather_hosts() {
  std::vector<std::optional<std::uint32_t>> coming(draw(3));
  for (std::uint32_t node = 0; node < cluster_.plan.hosts; ++node) coming.emplace_back(node);
  const auto is_needed = [](const auto& node) { return node.has_value(); };
  while (!coming.empty()) {
    const auto next = coming.begin() + static_cast<std::ptrdiff_t>(draw(coming.size()));
    Host& host = cluster_.start(*next);
    const bool waits = std::ranges::count_if(coming, is_needed) > (*next ? 1 : 0);
    cluster_.run(draw(30));
    if (waits && draw(8) == 0) {
      host.kill();
      never_in_.insert(host.id());
    } else {
      coming.erase(next);
    }
  }
}

Duration Nemesis::draw_length() { return draw(3) == 0 ? kForever : beats(1 + draw(4 * kBeats)); }

void Nemesis::tell(const std::string& fault) {
  story.push_back(
      fmt::format("step {}, {}: {}", cluster_.steps(), name_duration(cluster_.elapsed()), fault));
}

void Nemesis::strike() {
  std::vector<Host*> living;
  for (Host& host : cluster_.hosts) {
    if (host.awake() && host.delegate.admitted()) living.push_back(&host);
  }
  if (living.size() < 2) return;
  if (Host* controller = cluster_.controller(); controller != nullptr && draw(3) == 0) {
    std::iter_swap(living.begin(), std::ranges::find(living, controller));
  } else {
    std::swap(living.front(), living[draw(living.size())]);
  }
  Host& victim = *living.front();
  Host& other = *living[1 + draw(living.size() - 1)];

  const std::uint64_t kind = draw(16);
  if (kind < 3) {
    strike_rank();
  } else if (kind < 8) {
    strike_host(victim);
  } else if (kind < 11) {
    partition(victim, other);
  } else if (kind < 13) {
    cut_pair(victim, other);
  } else if (kind == 13) {
    black_out();
  } else if (kind == 14) {
    cluster_.isolate({&victim}, beats(1 + draw(kBeats / 4)));
    tell(victim.name() + " is delayed");
  } else {
    tell(cluster_.start({}).name() + " joins");
  }
}

void Nemesis::strike_rank() {
  if (cluster_.tenants.empty()) return;
  // The latest, as often as not: it may be in the middle of its repair.
  Tenant& tenant =
      draw(2) == 0 ? cluster_.tenants.back() : cluster_.tenants[draw(cluster_.tenants.size())];
  if (tenant.life > Life::running || !allow({}, {}, &tenant)) return;
  const bool freeze = tenant.life == Life::running && draw(3) == 0;
  if (freeze) {
    tenant.life = Life::frozen;
  } else {
    tenant.host->deck.kill(tenant);
  }
  tell(fmt::format("rank {} is {}", number(tenant.who.rank), freeze ? "frozen" : "killed"));
}

void Nemesis::strike_host(Host& victim) {
  if (!allow({victim.id()})) return;
  const std::uint64_t kind = draw(4);
  if (kind == 0) {
    victim.quit();
    tell(victim.name() + " quits");
  } else if (kind == 1) {
    const Duration time = beats(1 + draw(3 * kBeats));
    const bool thaws = draw(4) != 0;
    victim.freeze(true);
    cluster_.after(time, [&victim, thaws] { thaws ? victim.freeze(false) : victim.kill(); });
    tell(victim.name() + " is frozen " + name_length(time) + (thaws ? "" : ", and then killed"));
  } else {
    victim.kill();
    tell(victim.name() + " is killed");
  }
}

void Nemesis::partition(Host& victim, Host& other) {
  const std::uint64_t kind = draw(4);
  const bool both = kind == 0;
  if (!allow(both ? Hosts{victim.id(), other.id()} : Hosts{victim.id()})) return;
  const Duration time = draw_length();
  if (kind < 2) {
    cluster_.isolate(both ? std::vector{&victim, &other} : std::vector{&victim}, time);
    tell(victim.name() + (both ? " with " + other.name() : "") + " is cut off " +
         name_length(time));
    return;
  }
  for (Host& each : cluster_.hosts) {
    if (&each == &victim) continue;
    kind == 2 ? cluster_.cut(each, victim, time) : cluster_.cut(victim, each, time);
  }
  tell(victim.name() + (kind == 2 ? " hears nothing " : " is not heard ") + name_length(time));
}

void Nemesis::cut_pair(Host& one, Host& other) {
  if (!allow({}, {one.id(), other.id()})) return;
  const Duration time = draw_length();
  const bool both = draw(2) == 0;
  cluster_.cut(one, other, time);
  if (both) cluster_.cut(other, one, time);
  tell(fmt::format("{} {} {} is cut {}", one.name(), both ? "<->" : "->", other.name(),
                   name_length(time)));
}

/// No host has a quorum for a while, and none may be blamed for that.
void Nemesis::black_out() {
  const membership::Roll roll = cluster_.audit.ledger()->roll();
  const auto is_sound = [&](HostId host) {
    return is_innocent(host) && cluster_.host(host).delegate.admitted() &&
           cluster_.host(host).delegate.council().steady(cluster_.host(host).now(), {});
  };
  if (roll.voters.size() < 3 || !std::ranges::all_of(roll.hosts, is_sound) || !allow({})) return;
  const Duration time = beats(1 + draw((2 * kBeats) + 4));
  for (Host& host : cluster_.hosts) cluster_.isolate({&host}, time);
  cluster_.plan.lag = false;  // A controller that has been silent gets only two beats to answer.
  spent_ = true;
  tell("all links are cut " + name_length(time));
}

bool Nemesis::allow(const Hosts& hosts, const std::vector<HostId>& pair, const Tenant* tenant) {
  const auto before = std::pair(struck_, pairs_);
  struck_.insert(hosts.begin(), hosts.end());
  if (!pair.empty()) pairs_.push_back(pair);
  bool quorate = true;
  bool recoverable = cluster_.protecting();
  for (const Hosts& lost : prospects()) {
    quorate = quorate && keeps_quorum(lost);
    recoverable = recoverable && keeps_state(lost, tenant);
  }
  if (!reckless_ && !(quorate && recoverable)) {
    std::tie(struck_, pairs_) = before;
    return false;
  }
  quorate_ = quorate_ && quorate;
  recoverable_ = recoverable_ && recoverable;
  return true;
}

/// The sets of hosts that the faults so far may cost.
std::vector<Nemesis::Hosts> Nemesis::prospects() const {
  const recovery::Placement& placement = cluster_.audit.ledger()->placement();
  std::vector<Hosts> all{struck_};
  for (const std::vector<HostId>& pair : pairs_) {
    if (placement.has_lost(pair[0]) || placement.has_lost(pair[1])) continue;
    for (Hosts lost : std::exchange(all, {})) {
      all.emplace_back(lost).insert(pair[0]);
      all.emplace_back(std::move(lost)).insert(pair[1]);
    }
  }
  return all;
}

bool Nemesis::keeps_quorum(const Hosts& lost) const {
  // Under the roll of each that is left, since the latest decrees may not have reached it.
  Hosts left;
  for (const Host& host : cluster_.hosts) {
    const bool in = cluster_.audit.ledger()->placement().find(host.id()) != nullptr;
    if (in && host.delegate.admitted() && !lost.contains(host.id())) left.insert(host.id());
  }
  return !left.empty() && std::ranges::all_of(left, [&](HostId host) {
    return cluster_.host(host).delegate.ledger().roll().is_quorum(left);
  }) && cluster_.audit.ledger()->roll().is_quorum(left);
}

bool Nemesis::keeps_state(const Hosts& lost, const Tenant* victim) const {
  const recovery::Placement& placement = cluster_.audit.ledger()->placement();
  const auto stays = [&](HostId id) { return placement.find(id) != nullptr && !lost.contains(id); };
  const auto keeps_vault = [&](const recovery::Placement::Seat& seat) {
    return (stays(seat.host) && !seat.homeless) || stays(seat.copy());
  };
  const auto keeps_copy = [&](const Tenant& tenant) {
    return &tenant != victim && tenant.good && tenant.life == Life::running &&
           !tenant.process->outcast && stays(tenant.host->id());
  };
  return std::ranges::all_of(placement.seats(), keeps_vault) &&
         std::ranges::any_of(cluster_.tenants, keeps_copy);
}

bool Nemesis::is_innocent(HostId host) const {
  const auto names_it = [&](const auto& pair) { return std::ranges::count(pair, host) > 0; };
  return !struck_.contains(host) && !never_in_.contains(host) &&
         std::ranges::none_of(pairs_, names_it);
}

std::vector<std::string> Nemesis::judge() const {
  std::vector<std::string> findings = cluster_.audit.findings;
  if (!findings.empty()) return findings;
  if (!campaign_.has_no_wrong_bits()) findings.emplace_back("a rank has the wrong bits");
  // Its last knock may be on its way for so long that it joins later, as if it had died just then.
  Hosts latecomers;
  for (const auto& joined : cluster_.audit.orders<recovery::HostJoined>())
    latecomers.insert(joined.host.host.id);
  for (const HostId host : never_in_) {
    if (cluster_.audit.ledger()->placement().knows(host) && !latecomers.contains(host))
      findings.emplace_back("a host that was killed while it waited is in the first view");
  }
  if (quorate_) judge_hosts(findings);

  const auto endings = cluster_.audit.orders<recovery::Finished>();
  const bool succeeded = !endings.empty() && endings.front().status == 0;
  if (succeeded && !campaign_.has_right_bits()) findings.emplace_back("status 0 lacks a result");
  // Once the closing vote has passed, a lost rank is not replaced.
  const bool too_late = !campaign_.results.empty();
  if (survivable() && !succeeded && !too_late)
    findings.push_back("the job failed: " + (endings.empty() ? "" : endings.front().reason));
  return findings;
}

void Nemesis::judge_hosts(std::vector<std::string>& findings) const {
  for (const auto& [host, cause] : cluster_.audit.orders<recovery::HostLost>()) {
    if (is_innocent(host.host.id)) findings.push_back("the innocent " + host.name() + " " + cause);
  }
  for (const recovery::Remove& removal : cluster_.audit.orders<recovery::Remove>()) {
    if (removal.kill && is_innocent(cluster_.tenants.at(removal.holder.pid - 1).host->id()))
      findings.push_back("a rank on an innocent host " + removal.fault.cause);
  }
  const auto endings = cluster_.audit.orders<recovery::Finished>();
  for (const Host& host : cluster_.hosts) {
    if (!is_innocent(host.id()) || !host.delegate.admitted()) continue;
    const Host::Ending& ending = host.ending.value();
    if (!ending.with_the_job || ending.status != endings.at(0).status)
      findings.push_back(host.name() + " did not end with the job: " + ending.reason);
  }
}

}  // namespace standfast::sim
