#include "agent/inspector.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "insight/waits.hpp"
#include "os/procfs.hpp"
#include "os/system.hpp"

namespace standfast::agent {
namespace {

using insight::RankSight;
using insight::State;
using wire::Awaited;
using wire::FlightLog;

/// A caller that waits in slices, to look for signals between them, is waiting all the while.
constexpr Duration kBetweenSlices = std::chrono::milliseconds(50);

bool awaits(const wire::Gauges& gauges, Awaited what) { return gauges.callers[number(what)] > 0; }

State state_of(const Worker& worker, const FlightLog* log) {
  const auto facts = os::facts_of(worker.pid());
  if ((facts && facts->stopped) || worker.missing_beats()) return State::frozen;
  if (log == nullptr || !worker.welcomed) return State::starting;
  if (os::is_under_debugger(worker.pid())) return State::debugged;
  if (awaits(log->gauges, Awaited::controller)) return State::held;
  const bool waits = std::ranges::any_of(log->gauges.callers, [](auto& each) { return each > 0; });
  return waits ? State::waiting : State::working;
}

std::string activity_of(State state, const FlightLog& log, bool pending) {
  const std::string doing = log.activity();
  if (state == State::frozen) return "is frozen, and " + doing;
  if (state == State::debugged) return "is under a debugger, and " + doing;
  if (state == State::held) return "holds at a step boundary";
  if (awaits(log.gauges, Awaited::counter)) return "waits for a counter";
  if (awaits(log.gauges, Awaited::store)) return "waits for the store";
  if (state == State::waiting && !pending) return "waits for an operation that has left its log";
  return state == State::working && pending ? "runs its own code while it " + doing : doing;
}

/// A message's entry has the bits of its tag that are ignored as its count.
insight::Pending pending_of(const FlightLog::Entry& entry) {
  using Sort = insight::Pending::Sort;
  Sort sort = entry.kind == wire::Kind::send ? Sort::send : Sort::receive;
  if (wire::is_access(entry.kind)) sort = Sort::access;
  if (!wire::is_message(entry.kind)) sort = Sort::collective;
  insight::Pending pending{entry.text(), sort, entry.group_id, entry.number, entry.count};
  if (entry.peer >= 0) pending.peers = {Rank{entry.peer}};
  return pending;
}

void add_fence(RankSight& sight, std::vector<Rank> missing) {
  if (missing.empty()) return;
  sight.pending.push_back({.text = "a fence of the store",
                           .sort = insight::Pending::Sort::fence,
                           .peers = std::move(missing)});
}

}  // namespace

void Inspector::tick(Instant now) {
  const Duration passed = now - std::exchange(now_, now);
  std::map<WorkerId, Trail> trails;
  Duration useful{};
  Duration::rep looping = 0;
  for (const auto& [rank, worker] : holders_) {
    const FlightLog* log = worker->log();
    if (log == nullptr || worker->retired()) continue;
    const Trail was = trails_.try_emplace(worker->id(), Trail{.active = now}).first->second;
    Trail& is = trails[worker->id()] = {log->begun(), was.active, Duration(log->gauges.useful)};
    if (is.operations != was.operations) is.active = now;
    useful += is.useful - was.useful;
    looping += log->gauges.step > 0 ? 1 : 0;
  }
  trails_ = std::move(trails);
  std::erase_if(asked_, [&](WorkerId id) { return !trails_.contains(id); });

  const recovery::Controller& controller = ledger_.controller();
  if (!controller.protecting() || holders_.empty()) return;
  in_step_ += passed;
  if (useful == Duration::zero() && controller.running() && !controller.paused()) return;
  yield_.elapsed += std::exchange(in_step_, {});
  yield_.useful += useful / std::max<Duration::rep>(looping, 1);
}

RankSight Inspector::look_at(const Worker& worker) const {
  const FlightLog* log = worker.log();
  RankSight sight{.rank = worker.posting->rank,
                  .state = state_of(worker, log),
                  .host = os::host_name(),
                  .pid = worker.pid()};
  if (log == nullptr) return sight;
  if (const std::uint64_t step = log->gauges.step; step > 0) sight.step = Step{step - 1};
  sight.operations = log->begun();
  sight.waited = Duration(log->gauges.waited);
  const auto trail = trails_.find(worker.id());
  if (trail != trails_.end() && trail->second.operations == sight.operations)
    sight.quiet = now_ - trail->second.active;
  return sight;
}

void Inspector::add_operations(const Worker& worker, RankSight& sight,
                               insight::Groups& groups) const {
  const FlightLog* log = worker.log();
  if (log == nullptr) {
    sight.activity = (sight.state == State::frozen ? "is frozen, and " : "") + worker.activity();
    return;
  }
  for (const auto& [entry, stage] : log->read()) {
    const bool collective = !wire::is_message(entry.kind);
    if (collective) sight.begun[entry.group_id] = Sequence{entry.number};
    if (collective && stage == FlightLog::Stage::done)
      sight.ended[entry.group_id] = Sequence{entry.number};
    if (stage != FlightLog::Stage::pending) continue;
    sight.pending.push_back(pending_of(entry));
    groups.try_emplace(entry.group_id, ledger_.controller().groups().members_of(entry.group_id));
  }
  const bool pending = !sight.pending.empty();
  const bool slicing = pending && sight.state == State::working &&
                       os::monotonic_time() - Duration(log->gauges.last_wait) < kBetweenSlices;
  if (slicing) sight.state = State::waiting;
  if (!slicing && !awaits(log->gauges, Awaited::operation)) sight.pending.clear();
  if (awaits(log->gauges, Awaited::store))
    add_fence(sight, ledger_.fences().awaited_by(sight.rank));
  sight.activity = activity_of(sight.state, *log, pending);
}

insight::HostSight Inspector::glance(insight::Detail detail,
                                     std::span<const store::Decision> missed) const {
  insight::HostSight sight{
      .host = self_, .spares = static_cast<std::uint32_t>(spares_()), .yield = yield_};
  for (const auto& [rank, worker] : holders_) {
    if (worker->retired()) continue;
    RankSight& seen = sight.ranks.emplace_back(look_at(*worker));
    if (detail >= insight::Detail::operations) add_operations(*worker, seen, sight.groups);
    for (const auto& [guests, failure] : missed) {
      if (failure && std::ranges::count(guests, rank, &store::Guest::rank) > 0)
        add_fence(seen, failure->culprits);
    }
  }
  return sight;
}

void Inspector::add_stacks(insight::HostSight sight, Done done) {
  for (RankSight& seen : sight.ranks) {
    seen.mute = !insight::is_stalled(seen);
    Worker& worker = *holders_.at(seen.rank);
    if (seen.mute && asked_.insert(worker.id()).second) worker.send(wire::AskStack{});
  }
  const bool whole = std::ranges::none_of(sight.ranks, &RankSight::mute);
  gatherings_.emplace(++begun_, Gathering{std::move(sight), std::move(done)});
  whole ? finish(begun_) : loop_.after(kStackPatience, [this, id = begun_] { finish(id); });
}

void Inspector::hear(const Worker& worker, const wire::Stack& stack) {
  asked_.erase(worker.id());
  std::vector<std::uint64_t> whole;
  for (auto& [id, gathering] : gatherings_) {
    for (RankSight& seen : gathering.sight.ranks) {
      if (seen.pid == worker.pid() && std::exchange(seen.mute, false)) seen.stack = stack.text;
    }
    if (std::ranges::none_of(gathering.sight.ranks, &RankSight::mute)) whole.push_back(id);
  }
  for (const std::uint64_t id : whole) finish(id);
}

void Inspector::finish(std::uint64_t id) {
  if (const auto node = gatherings_.extract(id)) node.mapped().done(node.mapped().sight);
}

}  // namespace standfast::agent
